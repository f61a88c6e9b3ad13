//! The flags of `sidecall dispatch`, and the call and tools that they describe.

use std::io::{self, Read};
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, anyhow, bail, ensure};
use serde_json::Value;
use sidecall_core::json;
use sidecall_core::request::{Blueprint, Tamper};
use sidecall_core::tool::{Inherited, Tool, ToolSet, printable};

use crate::api::{MAX_BODY_BYTES, StartCall};
use crate::cli::network;
use crate::dispatch::Opening;
use crate::tool_file;

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// The tool file, JSON or YAML
    file: PathBuf,
    /// The tool's name
    pub(super) tool: String,
    /// The arguments as a JSON object; `-` reads them from standard input
    arguments: Option<String>,
    /// Print the whole result as JSON, not just its content
    #[arg(long)]
    pub(super) json: bool,
    /// Set a variable of the call (repeatable)
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = variable)]
    vars: Vec<(String, String)>,
    /// The call: the body of POST /v1/calls, and `turn`
    #[arg(long, value_name = "JSON")]
    context: Option<String>,
    /// Sign with this secret instead of the file's
    #[arg(long)]
    secret: Option<String>,
    /// Send to this origin instead of the tool's
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// Show each attempt, and the text that was signed
    #[arg(long, short)]
    pub(super) verbose: bool,
    /// Show the request, and send nothing
    #[arg(long)]
    pub(super) dry_run: bool,
    /// Spoil the signature, to see that the endpoint refuses it
    #[arg(long, value_name = "HOW")]
    signature: Option<Signature>,
    #[command(flatten)]
    pub(super) network: network::Args,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Signature {
    /// Made with another secret
    Wrong,
    /// Right, but an hour old
    Stale,
    /// Left out
    None,
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("write it as NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

impl Args {
    /// The file's tools, ready for a trial of the chosen one.
    pub(super) fn tools(&self) -> anyhow::Result<ToolSet> {
        let compile = |file: &Value| match self.secret {
            Some(_) => tool_file::compile(&without_signing_secrets(file), &Inherited::default()),
            None => tool_file::compile(file, &Inherited::default()),
        };
        let tools = tool_file::load_with(&self.file, compile)?.tools;
        let request = tools.tools.get(&self.tool).map(|tool| self.request(tool)).transpose()?;
        Ok(tools.for_trial(&self.tool, request))
    }

    fn request(&self, tool: &Tool) -> anyhow::Result<Arc<Blueprint>> {
        let mut request = tool.request.clone();
        if let Some(url) = &self.base_url {
            request = request.rebased(url).map_err(|problem| anyhow!("--base-url: {}", printable(&problem)))?;
        }
        if let Some(secret) = &self.secret {
            request = request.signed_with(secret).map_err(|problem| anyhow!("--secret: {problem}"))?;
        }
        let Some(signature) = self.signature else { return Ok(request) };
        ensure!(request.is_signed(), "--signature: {} is not signed; give it a secret, or pass --secret", tool.name);
        Ok(request.tampered(match signature {
            Signature::Wrong => Tamper::Wrong,
            Signature::None => Tamper::None,
            Signature::Stale if request.signature_expires() => Tamper::Stale,
            Signature::Stale => bail!(
                "--signature stale: the {} dialect's signature holds no time, so it never gets old; try `wrong`",
                tool.dialect.as_str()
            ),
        }))
    }

    /// The call to start, and its turn.
    pub(super) fn call(&self) -> anyhow::Result<(Opening, Option<u32>)> {
        let context = read_context(self.context.as_deref().unwrap_or("{}"));
        let (mut opening, turn) = context.map_err(|error| anyhow!("--context: {}", printable(&error.to_string())))?;
        opening.vars.extend(self.vars.iter().map(|(name, value)| (name.clone(), value.as_str().into())));
        Ok((opening, turn))
    }

    /// The arguments as text, for the pipeline to judge as it would a model's.
    pub(super) fn arguments(&self) -> anyhow::Result<Option<String>> {
        let text = match self.arguments.as_deref() {
            Some("-") => {
                let mut bytes = Vec::new();
                io::stdin().take(MAX_BODY_BYTES as u64 + 1).read_to_end(&mut bytes)?;
                ensure!(bytes.len() <= MAX_BODY_BYTES, "the arguments are over {} MiB", MAX_BODY_BYTES >> 20);
                String::from_utf8(bytes).context("the arguments on standard input are not UTF-8")?
            }
            given => given.unwrap_or_default().to_owned(),
        };
        Ok(Some(text.trim_start_matches('\u{feff}').trim().to_owned()).filter(|text| !text.is_empty()))
    }
}

fn read_context(text: &str) -> anyhow::Result<(Opening, Option<u32>)> {
    let Value::Object(mut fields) = json::parse(text)? else { bail!("it must be a JSON object") };
    let turn: Option<NonZeroU32> = serde_json::from_value(fields.shift_remove("turn").unwrap_or_default())
        .context("turn: it is a whole number, from 1")?;
    let call: StartCall = serde_path_to_error::deserialize(Value::Object(fields))?;
    Ok((call.into_opening().map_err(|refusal| anyhow!(refusal.error.message))?, turn.map(NonZeroU32::get)))
}

/// With `--secret`, the `${NAME}` of a signing secret need not be set. The file keeps its shape, so that its mistakes
/// are still found on their lines.
fn without_signing_secrets(file: &Value) -> Value {
    let mut file = file.clone();
    let remove = |holder: &mut Value| _ = holder.as_object_mut().map(|keys| keys.shift_remove("signing_secret"));
    remove(&mut file);
    let tools = if file.is_array() { Some(&mut file) } else { file.get_mut("tools") };
    tools.and_then(Value::as_array_mut).into_iter().flatten().for_each(remove);
    file
}
