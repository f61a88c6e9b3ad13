//! `--dry-run`: the request that would be sent. It looks up no name and opens no connection.

use std::io::{self, Write};
use std::process::ExitCode;

use serde_json::json;
use sidecall_core::arguments;
use sidecall_core::call::Call;
use sidecall_core::id::Id;
use sidecall_core::record::DispatchResult;
use sidecall_core::request::Stamp;
use sidecall_core::tool::Tool;

use super::{report, show_warnings, wire};
use crate::dispatch::{Opening, ToolCall};
use crate::tenant::Tenant;
use crate::{clock, egress, terminal};

pub(super) fn run(
    tenant: &Tenant,
    tool: &Tool,
    opening: Opening,
    asked: &ToolCall,
    as_json: bool,
) -> anyhow::Result<ExitCode> {
    let now = clock::now();
    let call_id = opening.call_id.unwrap_or_else(|| tenant.new_call_id());
    let mut call = Call::start(opening.details, None, false, now);
    call.merge_vars(&opening.vars)?;
    call.touch(asked.turn, now);

    let (context, mut warnings) = (call.head().context(&tenant.tools.tenant_id, &call_id), Vec::new());
    let built = arguments::parse(asked.arguments.as_deref())
        .and_then(|given| tool.schema.check(given, &mut warnings))
        .and_then(|checked| tool.request.build(&checked, &context, Stamp { nonce: rand::random(), now }));
    let request = match built {
        Ok(request) => request,
        Err(failure) => {
            let mut result = DispatchResult::pending(Id::first_at(now), call_id, tool.name.clone(), None);
            result.fail(failure, false);
            return report(&DispatchResult { warnings, ..result }, as_json);
        }
    };

    let exchange = egress::preview(&request, now);
    let signed_text = tool.request.signed_text(&exchange, request.idempotency_key);
    if as_json {
        let shown = json!({
            "method": exchange.method,
            "url": exchange.url,
            "headers": exchange.request_headers.lines(),
            "body": String::from_utf8_lossy(&exchange.request_body),
            "signed_text": signed_text,
            "warnings": warnings,
        });
        writeln!(io::stdout(), "{}", terminal::json_line(&shown))?;
    } else {
        show_warnings(&warnings);
        writeln!(io::stdout(), "{}", wire::request(&exchange))?;
        if let Some(text) = signed_text {
            eprintln!("{}", wire::signed(&text));
        }
    }
    Ok(ExitCode::SUCCESS)
}
