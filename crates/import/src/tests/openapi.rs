use serde_json::json;

use super::*;

fn document(paths: Value, components: Value) -> Value {
    let server = json!({"url": "https://{region}.example.com/v1/", "variables": {"region": {"default": "eu"}}});
    json!({"openapi": "3.0.3", "servers": [server], "paths": paths, "components": components})
}

fn posting(schema: Value) -> Value {
    json!({"post": {"operationId": "add", "requestBody": {"content": {"application/json": {"schema": schema}}}}})
}

fn schema(name: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

fn parameters(imported: &Imported) -> &Value {
    &imported.file["tools"][0]["function"]["parameters"]
}

#[test]
fn each_parameter_goes_to_its_place() {
    let text = json!({"type": "string"});
    let list = json!({"type": "array", "items": text});
    let imported = imported(&document(
        json!({"/books/{id}.json": {"parameters": [{"name": "id", "in": "path", "schema": text}], "put": {
            "parameters": [
                {"name": "tag", "in": "query", "schema": list},
                {"name": "fields", "in": "query", "explode": false, "schema": list},
                {"name": "Due<", "in": "query", "schema": text},
                {"name": "by", "in": "query", "style": "deepObject", "explode": true, "schema": {"properties": {"name": text}}},
                {"name": "Edition", "in": "header", "required": true, "schema": {"default": 3}},
                {"name": "X-Clerk", "in": "header", "required": true, "schema": text},
                {"name": "X-Trace", "in": "header", "schema": text},
                {"name": "desk", "in": "cookie", "required": true, "schema": {"enum": ["front"]}}],
            "requestBody": {"content": {"application/merge-patch+json": {"schema": {"properties": {"id": text}}}}}}}}),
        json!({}),
    ));
    let arguments =
        json!({"path_id": "1", "id": "2", "tag": ["a", "b"], "fields": "x,y", "Due_lt": "May", "by_name": "Ng"});
    let sent = send(&imported, "put_books_id_json", arguments, json!({}));
    assert_eq!(
        sent.line,
        "PUT https://eu.example.com/v1/books/1.json?tag=a&tag=b&fields=x%2Cy&Due%3C=May&by%5Bname%5D=Ng"
    );
    assert_eq!(sent.body, r#"{"id":"2"}"#);
    let headers = ["edition", "x-clerk", "cookie", "content-type"].map(|name| sent.header(name).unwrap());
    assert_eq!(headers, ["3", "example_clerk", "desk=example_desk", "application/merge-patch+json"]);
    assert_eq!(imported.file["tools"][0]["effect"], "idempotent");
    assert_says(&imported, &["X-Trace is not sent", "`Due<` as `Due_lt`"]);
}

#[test]
fn a_body_becomes_plain_json_schema() {
    let book = json!({"type": "object", "properties": {
        "id": {"type": "string", "readOnly": true}, "kind": {"type": "string", "enum": ["new"], "nullable": true},
        "pages": {"type": "integer", "format": "int32", "minimum": 0, "exclusiveMinimum": true, "example": 3},
        "sequel": schema("Book"), "lost": schema("Missing"), "far": {"$ref": "https://u:HUSH@example.com/far.json?k=HUSH"},
        "mode": {"const": "{{x}}"}}});
    let body = json!({"allOf": [schema("Book"), {"required": ["id", "pages"]}]});
    let imported = imported(&document(json!({"/books": posting(body)}), json!({"schemas": {"Book": book}})));
    assert_eq!(
        parameters(&imported),
        &json!({"type": "object", "required": ["pages"], "properties": {
            "kind": {"type": ["string", "null"], "enum": ["new", null]}, "pages": {"type": "integer", "exclusiveMinimum": 0},
            "sequel": {"type": "object"}, "lost": {}, "far": {}, "mode": {"enum": ["{{x}}"]}}})
    );
    assert_says(&imported, &["refers to itself", "schemas/Missing", "`far.json`"]);
    assert!(!imported.to_string().contains("HUSH"));
}

#[test]
fn a_choice_of_bodies_becomes_one_object() {
    let shape =
        |kind, field: &str| json!({"required": ["kind", field], "properties": {"kind": {"enum": [kind]}, field: {}}});
    let imported = imported(&document(
        json!({"/x": posting(json!({"oneOf": [shape("a", "isbn"), shape("b", "issn")]}))}),
        json!({}),
    ));
    assert_eq!(parameters(&imported)["required"], json!(["kind"]));
    assert_eq!(send(&imported, "add", json!({"kind": "b", "issn": 1}), json!({})).body, r#"{"issn":1,"kind":"b"}"#);
}

#[test]
fn references_that_multiply_stay_within_a_bound() {
    let layer = |keyword: &str, index: usize| {
        let next = std::iter::repeat_n(schema(&format!("S{}", index + 1)), 10);
        let fields: Value = next.clone().enumerate().map(|(field, next)| (format!("f{field}"), next)).collect();
        (format!("S{index}"), json!({keyword: if keyword == "properties" { fields } else { next.collect() }}))
    };
    let source = |keyword| {
        let schemas: Value = (0..40).map(|index| layer(keyword, index)).collect();
        document(json!({"/x": posting(schema("S0"))}), json!({"schemas": schemas}))
    };
    let imported = imported(&source("properties"));
    assert!(imported.file.to_string().len() < 20_000);
    let deep = json!({"f0": {"f1": {"f2": {"f3": {"f4": {}}}}}});
    assert_eq!(send(&imported, "add", deep.clone(), json!({})).json(), deep);
    assert_says(&imported, &["too large to give whole"]);
    let mut choices = source("oneOf");
    choices["paths"]["/x"] = posting(json!({"properties": {"any": schema("S0")}}));
    assert_eq!(send(&super::imported(&choices), "add", json!({"any": 1}), json!({})).body, r#"{"any":1}"#);
    assert_says(&import(&source("allOf"), &Options::default()).unwrap_err(), &["too large"]);
}

#[test]
fn security_schemes_become_named_secrets() {
    let schemes = json!({
        "key": {"type": "apiKey", "in": "query", "name": "key"}, "basic": {"type": "http", "scheme": "Basic"},
        "bearer": {"type": "http", "scheme": "bearer"}, "person": {"type": "openIdConnect"}, "tls": {"type": "mutualTLS"},
        "machine": {"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": "/token"}}}});
    let endpoint = |security: Value| {
        let mut source = document(json!({"/x": {"get": {"security": security}}}), json!({"securitySchemes": schemes}));
        source["security"] = json!([{"bearer": []}]);
        let mut endpoint = imported(&source).file["tools"][0]["endpoint"].take();
        endpoint.as_object_mut().unwrap().retain(|key, _| key != "url" && key != "method");
        endpoint
    };
    assert_eq!(endpoint(json!(null)), json!({"headers": {"Authorization": "Bearer ${EXAMPLE_TOKEN}"}}));
    assert_eq!(endpoint(json!([])), json!({}));
    assert_eq!(endpoint(json!([{"tls": []}])), json!({"client_certificate": "${EXAMPLE_CLIENT_PEM}"}));
    assert_eq!(
        endpoint(json!([{"key": [], "basic": []}])),
        json!({"query": {"key": "${EXAMPLE_KEY}"}, "auth": {"basic": {"username": "${EXAMPLE_USERNAME}", "password": "${EXAMPLE_PASSWORD}"}}})
    );
    assert_eq!(
        endpoint(json!([{"person": []}, {"machine": ["read", "write"]}]))["auth"]["oauth2"],
        json!({"token_url": "https://eu.example.com/token", "client_id": "${EXAMPLE_CLIENT_ID}",
               "client_secret": "${EXAMPLE_CLIENT_SECRET}", "scope": "read write"})
    );
}

#[test]
fn swagger_has_forms_and_bodies_as_parameters() {
    let imported = imported(&json!({
        "swagger": 2.0, "host": "example.com", "basePath": "/api", "definitions": {"Book": {"properties": {"title": {"type": "string"}}}},
        "paths": {
            "/notes": {"post": {"operationId": "notes.send", "parameters": [
                {"name": "token", "in": "header", "required": true, "type": "string"},
                {"name": "text", "in": "formData", "required": true, "type": "string"}]}},
            "/books": {"post": {"parameters": [{"name": "body", "in": "body", "schema": {"$ref": "#/definitions/Book"}}]}, "head": {}},
            "/covers": {"post": {"parameters": [{"name": "image", "in": "formData", "type": "file"}]}},
            "/lists": {"post": {"parameters": [{"name": "body", "in": "body", "schema": {"type": "array"}}]},
                       "delete": {"parameters": [{"name": "body", "in": "body", "required": true, "schema": {}}]}}},
    }));
    let sent = send(&imported, "notes_send", json!({"text": "a & b"}), json!({}));
    assert_eq!((sent.line.as_str(), sent.body.as_str()), ("POST https://example.com/api/notes", "text=a%20%26%20b"));
    assert_eq!(sent.header("token"), Some("example_token"));
    assert_eq!(send(&imported, "post_books", json!({"title": "Emma"}), json!({})).body, r#"{"title":"Emma"}"#);
    assert_says(&imported, &["HEAD /books", "multipart/form-data", "of type array", "none with a DELETE"]);
}

#[test]
fn options_choose_the_server_and_the_operations() {
    let mut source =
        document(json!({"/a": {"get": {"operationId": "listA"}}, "/b": {"get": {"tags": ["Loans"]}}}), json!({}));
    let urls = |source: &Value, base_url: Option<&str>, only: &str| {
        let imported = imported_with(source, &Options { base_url: base_url.map(Into::into), only: vec![only.into()] });
        imported.file["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|tool| tool["endpoint"]["url"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(urls(&source, Some("http://127.0.0.1:9"), "list*"), ["http://127.0.0.1:9/v1/a"]);
    assert_eq!(urls(&source, Some("http://127.0.0.1:9/v2"), "loans"), ["http://127.0.0.1:9/v2/b"]);
    source["servers"] = json!([{"url": "/v3"}]);
    assert_eq!(urls(&source, None, "GET /?"), ["https://${API_HOST}/v3/a", "https://${API_HOST}/v3/b"]);
}

#[test]
fn names_are_short_and_unique() {
    let get = |id: &str| json!({"get": {"operationId": id}});
    let long = "LibraryLoansAndFeesController_extendTheLoanOfOneBookThatIsNotYetOverdue";
    let paths = json!({"/a": get("get-/v1/books_list"), "/b": get(long), "/c": get("2fa"), "/d": get("2fa")});
    let imported = imported(&document(paths, json!({})));
    assert_eq!(names(&imported), ["get_v1_books_list", "extendTheLoanOfOneBookThatIsNotYetOverdue", "_2fa", "_2fa_2"]);
}
