//! Templates and request building. An input is `{url, header, query, const, type, args, vars}`.

#![no_main]

use http::Method;
use http::uri::PathAndQuery;
use serde_json::{Map, Value};
use sidecall_core::context::{CallDetails, Context};
use sidecall_core::dialect::{Dialect, RequestFormat};
use sidecall_core::json;
use sidecall_core::outcome::ErrorCode;
use sidecall_core::request::{Blueprint, ConstValue, Constant, Request, Spec, Stamp};
use sidecall_core::secret::Text;
use sidecall_core::time::Millis;
use sidecall_fuzz::{SECRET, case, lookup};

sidecall_fuzz::json_target!(check);

const CONSTANT: &str = "fixed";

fn check(data: &[u8]) -> Option<()> {
    let case = case(data)?;
    let (args, vars) = (case["args"].as_object()?, case["vars"].as_object()?);
    let format = RequestFormat::ALL[data.len() % RequestFormat::ALL.len()];
    for method in [Method::GET, Method::POST] {
        let spec = Spec { method, format, dialect: Dialect::ALL[data.len() % Dialect::ALL.len()], ..spec(&case)? };
        let Some(request) = build(spec.clone(), args, vars) else { continue };
        check_form(&request, format);
        if let Some(tame) = build(spec, &tamed(args), &tamed(vars)) {
            assert_eq!(shape_of_path(&request), shape_of_path(&tame), "a value changed the path's structure");
        }
        if !case.to_string().replace("${EMPTY}", "").contains("args.") {
            check_arguments_arrive(&request, format, args);
        }
    }
    Some(())
}

fn spec(case: &Value) -> Option<Spec> {
    let text = |key: &str| Text::expand(case[key].as_str()?, &lookup).ok();
    let constant = Constant {
        path: vec![CONSTANT.to_owned()],
        value: ConstValue::new(&case["const"], &mut |raw| Text::expand(raw, &lookup).unwrap_or_default()),
        types: Vec::from_iter(case["type"].as_str().map(str::to_owned)),
    };
    Some(Spec {
        headers: Vec::from_iter(text("header").map(|value| ("X-Test".to_owned(), value))),
        query: Vec::from_iter(text("query").map(|value| ("q".to_owned(), value))),
        constants: vec![constant],
        ..Spec::new("test", text("url")?)
    })
}

fn build(spec: Spec, args: &Map<String, Value>, vars: &Map<String, Value>) -> Option<Request> {
    let compiled = Blueprint::compile(spec, &|_| true);
    let blueprint = compiled.map_err(|mistakes| assert!(!format!("{mistakes:?}").contains(SECRET))).ok()?;
    let (details, vars) = (&CallDetails::default(), &vars.clone().into_iter().collect());
    let context = Context { tenant_id: "t", call_id: "7", details, turn: 1, vars };
    let built = blueprint.build(args, &context, Stamp { nonce: 1, now: Millis(0) });
    if let Err(failure) = &built {
        assert!(matches!(failure.code, ErrorCode::InvalidArguments | ErrorCode::MissingVariable));
        assert!(!format!("{failure:?}").contains(SECRET));
    }
    built.ok()
}

fn check_form(request: &Request, format: RequestFormat) {
    let parsed: PathAndQuery = request.target.parse().unwrap_or_else(|error| panic!("{error}: {}", request.target));
    assert_eq!(parsed.as_str(), request.target);
    assert!(request.target.is_ascii());
    let body = str::from_utf8(&request.body).expect("the body is UTF-8");
    if request.method == Method::GET {
        assert_eq!(body, "");
    } else if format != RequestFormat::Form {
        let mut value: Value = serde_json::from_str(body).expect("the body is JSON");
        value.sort_all_objects();
        assert_eq!(body, value.to_string(), "the body is not canonical");
    }
    let headers = request.headers(&request.method, &request.target, &request.body, Millis(0));
    let shown = format!("{} {:?} {headers:?}", request.masked_target(), request.masked_body());
    assert!(!shown.contains(SECRET), "{shown}");
}

/// The same names, with values that mean nothing in a URL.
fn tamed(values: &Map<String, Value>) -> Map<String, Value> {
    let tame = |value: &Value| if value.is_null() { Value::Null } else { "1".into() };
    values.iter().map(|(name, value)| (name.clone(), tame(value))).collect()
}

/// For each segment, whether a server would drop or resolve it.
fn shape_of_path(request: &Request) -> Vec<bool> {
    let path = request.target.split('?').next().unwrap_or_default().to_lowercase().replace("%2e", ".");
    path.split('/').map(|segment| matches!(segment, "" | "." | "..")).collect()
}

/// What the model wrote is neither expanded nor changed.
fn check_arguments_arrive(request: &Request, format: RequestFormat, args: &Map<String, Value>) {
    let mut args = args.iter().filter(|(name, _)| *name != CONSTANT);
    let encoded = match format {
        _ if request.method == Method::GET => request.target.split_once('?').unwrap_or_default().1.as_bytes(),
        RequestFormat::Form => &request.body,
        RequestFormat::Standard => {
            let body = json::parse(&String::from_utf8_lossy(&request.body)).expect("the body is exact JSON");
            return assert!(args.all(|(name, value)| body.get(name) == Some(value)));
        }
        _ => return,
    };
    let pairs = Vec::from_iter(url::form_urlencoded::parse(encoded));
    let configured = request.blueprint.masked_url();
    let may_be_configured = |name: &str| !name.starts_with("arg_") || configured.contains("arg_");
    for (name, text) in args.filter_map(|(name, value)| Some((name, value.as_str()?))) {
        assert!(may_be_configured(name) || pairs.contains(&(name.into(), text.into())), "{name} in {pairs:?}");
    }
}
