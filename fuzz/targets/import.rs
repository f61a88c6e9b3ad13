//! Imports: whatever the export holds, the result is a tool file that compiles and reads back.

#![no_main]

use sidecall_core::tool::{self, Document, Inherited, Syntax};
use sidecall_fuzz::{assert_printable, assert_reads_back};
use sidecall_import::{Options, import, to_yaml};

sidecall_fuzz::json_target!(check);

fn check(data: &[u8]) -> Option<()> {
    let export = [Syntax::Json, Syntax::Yaml].into_iter().find_map(|it| Document::read_foreign(data, it).ok())?;
    let base_url = data.len().is_multiple_of(4).then(|| "https://other.example.com/v2".to_owned());
    let imported = import(export.value(), &Options { base_url, only: Vec::new() });
    let imported = imported.map_err(|error| assert_printable(&error.to_string())).ok()?;
    assert_printable(&imported.to_string());

    let file = &imported.file;
    assert_reads_back(&to_yaml(file), Syntax::Yaml, file);
    assert_reads_back(&format!("{file:#}"), Syntax::Json, file);
    assert_eq!(tool::secret_names(file), imported.secrets.iter().map(|secret| secret.name.clone()).collect());
    // It has to serve as a key and as a host.
    let secret = |_: &str| Some("value.example.org".to_owned());
    let set = tool::compile(file, &secret, &Inherited::default()).unwrap_or_else(|it| panic!("{it:?}\n{file}"));
    assert_eq!(set.tools.len(), imported.tool_count());
    Some(())
}
