//! `sidecall dispatch`: one tool call through the server's own pipeline, on a store that lives in memory.

mod args;
mod dry_run;
mod wire;

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, anyhow};
use console::style;
use sidecall_core::outcome::{ErrorCode, Outcome};
use sidecall_core::record::{DispatchResult, Record};
use sidecall_core::tool::printable;
use tokio::signal::ctrl_c;

pub(super) use self::args::Args;
use crate::dispatch::{Dispatcher, Event, ToolCall};
use crate::store::Store;
use crate::tenant::Tenant;
use crate::terminal;

pub(super) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (tools, (opening, turn), arguments) = (args.tools()?, args.call()?, args.arguments()?);
    let client = args.network.egress()?.client(args.network.allow()?);
    let tenant = Arc::new(Tenant::standalone(tools, client));
    let call = ToolCall { name: args.tool.clone(), arguments, turn, ..ToolCall::default() };

    // With no such tool the pipeline has nothing to send, so it can give a dry run's answer too.
    if args.dry_run
        && let Some(tool) = tenant.tools.find(opening.details.agent.as_deref(), &call.name)
    {
        return dry_run::run(&tenant, tool, opening, &call, args.json);
    }

    let dispatcher = Dispatcher::start(Store::in_memory().await?, 1).await?;
    let opened = dispatcher.start_call(&tenant, opening).await;
    let call_id = opened.map_err(|refusal| anyhow!("{}", printable(&refusal.to_string())))?.call_id;
    let trial = Trial { dispatcher, tenant, call_id };
    let result = trial.dispatch(call).await?;
    if !args.verbose {
        return report(&result, args.json);
    }
    let record = trial.record(&result).await?;
    if record.result.outcome == Outcome::Pending {
        let status = report(&result, args.json)?;
        trial.show_late_answer(&result).await?;
        return Ok(status);
    }
    trial.show_attempts(&record);
    report(&result, args.json)
}

/// A call that is started for one dispatch.
struct Trial {
    dispatcher: Arc<Dispatcher>,
    tenant: Arc<Tenant>,
    call_id: String,
}

impl Trial {
    /// Ctrl-C cancels it as a caller's interruption would, so the result says truly whether it may have happened.
    async fn dispatch(&self, call: ToolCall) -> anyhow::Result<DispatchResult> {
        let spinner = terminal::spinner(printable(&call.name));
        let call = ToolCall { call_id: Some(self.call_id.clone()), ..call };
        let mut speaking = self.dispatcher.dispatch_speaking(self.tenant.clone(), call);
        loop {
            tokio::select! {
                event = speaking.next() => match event {
                    Event::Result(reply) => return Ok((*reply)?),
                    Event::Speech(text) => {
                        spinner.suspend(|| eprintln!("{}: {}", style("speech").for_stderr().cyan(), printable(&text)));
                    }
                },
                Ok(()) = ctrl_c() => self.dispatcher.cancel(&self.tenant, &self.call_id, None, None).await?,
            }
        }
    }

    async fn record(&self, result: &DispatchResult) -> anyhow::Result<Record> {
        let found = self.dispatcher.store().of(self.tenant.key).record(result.dispatch_id).await?;
        Ok(found.context("the dispatch left no record")?.1)
    }

    /// A write runs on after its timeout, and its last attempt is logged when that ends.
    async fn show_late_answer(&self, result: &DispatchResult) -> anyhow::Result<()> {
        if result.code() == Some(ErrorCode::Timeout) {
            let _spinner = terminal::spinner("waiting up to 60 s for a late answer; Ctrl-C stops".to_owned());
            tokio::select! {
                drained = self.dispatcher.drain() => drained?,
                Ok(()) = ctrl_c() => {}
            }
        }
        let record = self.record(result).await?;
        self.show_attempts(&record);
        match record.result.outcome {
            Outcome::Pending => eprintln!("attempt {} was sent, and has no answer yet", result.attempts),
            late => eprintln!("late outcome: {}", terminal::outcome(late).for_stderr()),
        }
        Ok(())
    }

    fn show_attempts(&self, record: &Record) {
        if let Some(tool) = self.tenant.tools.tools.get(&record.result.name) {
            eprint!("{}", wire::attempts(record, &tool.request));
        }
    }
}

/// What the model would read goes to standard output, and what only the developer would to standard error.
fn report(result: &DispatchResult, as_json: bool) -> anyhow::Result<ExitCode> {
    let mut out = io::stdout();
    let written = if as_json {
        writeln!(out, "{}", terminal::json_line(result))
    } else {
        show_warnings(&result.warnings);
        if let Some(error) = &result.error {
            let outcome = terminal::outcome(result.outcome).for_stderr().bold();
            eprintln!("{outcome}: {}: {}", error.code.as_str(), printable(&error.message));
        }
        if out.is_terminal() {
            writeln!(out, "{}", terminal::printable_lines(&result.content))
        } else {
            writeln!(out, "{}", result.content)
        }
    };
    if result.outcome == Outcome::Unknown {
        eprintln!("The request was sent and its outcome is unknown: check the endpoint before you repeat it.");
    }
    if result.outcome != Outcome::Ok {
        return Ok(ExitCode::from(super::NOT_OK));
    }
    written?;
    Ok(ExitCode::SUCCESS)
}

fn show_warnings(warnings: &[String]) {
    warnings.iter().for_each(|warning| terminal::warn(warning));
}
