//! `sidecall logs`: a running server's records, oldest first.

mod cursor;
mod entry;
mod query;

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use console::style;
use tokio::time::sleep;

use self::cursor::Cursor;
use self::entry::{Entry, HEADINGS};
use self::query::{Filters, PAGE_SIZE, Page, Position};
use super::connection;
use crate::remote::Remote;
use crate::terminal::{self, Table};

const LOOK_EVERY: Duration = Duration::from_millis(500);
/// How many records a look holds back in order to print them in order. Only a long catch-up finds more.
const MAX_HELD: usize = 5 * PAGE_SIZE;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Keep printing records as they come
    #[arg(long, short)]
    follow: bool,
    /// Print each record as one line of JSON
    #[arg(long)]
    json: bool,
    /// How many of the latest records to print
    #[arg(long, short = 'n', value_name = "COUNT", default_value_t = 50)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=100_000))]
    limit: u32,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    connection: connection::Args,
}

pub(super) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let table = (!args.json).then(|| Table::new(HEADINGS));
    let mut log = Log { remote: args.connection.remote()?, filters: args.filters, table };
    let Page { dispatches: mut latest, next_cursor, read_at } = log.latest(args.limit as usize).await?;
    let mut cursor = Cursor::after(&Vec::from_iter(latest.iter().map(Entry::version)), next_cursor.is_some(), read_at);
    if !args.json && latest.is_empty() {
        remark(if args.follow { "No records yet; waiting." } else { "No records." });
    } else if !args.json && next_cursor.is_some() {
        remark(&format!("These are the latest {}; --limit shows more.", latest.len()));
    }
    latest.reverse();
    log.print(latest)?;
    if !args.follow {
        return Ok(ExitCode::SUCCESS);
    }
    loop {
        let began = Instant::now();
        log.look(&mut cursor).await?;
        // A busy server is asked less often.
        sleep(began.elapsed().clamp(LOOK_EVERY, 4 * LOOK_EVERY)).await;
    }
}

struct Log {
    remote: Remote,
    filters: Filters,
    /// `None` for JSON.
    table: Option<Table<{ HEADINGS.len() }>>,
}

impl Log {
    /// Up to `limit` records, as one page.
    async fn latest(&self, limit: usize) -> anyhow::Result<Page> {
        let first = Position { changed_since: None, cursor: None, limit: limit.min(PAGE_SIZE) };
        let mut all = self.filters.page(&self.remote, first).await?;
        while all.next_cursor.is_some() && all.dispatches.len() < limit {
            let limit = (limit - all.dispatches.len()).min(PAGE_SIZE);
            let next = Position { cursor: all.next_cursor.as_deref(), limit, ..first };
            let page = self.filters.page(&self.remote, next).await?;
            all.dispatches.extend(page.dispatches);
            all.next_cursor = page.next_cursor;
        }
        Ok(all)
    }

    /// Prints all that has changed since the last look.
    async fn look(&mut self, cursor: &mut Cursor) -> anyhow::Result<()> {
        let first = Position { changed_since: Some(cursor.since()), cursor: None, limit: PAGE_SIZE };
        let mut page = self.page_at_last(first).await?;
        let next_since = cursor.next_since(page.dispatches.iter().map(Entry::version), page.read_at);
        let mut held = Vec::new();
        loop {
            held.extend(page.dispatches.into_iter().filter(|entry| cursor.is_new(entry.version(), next_since)));
            if page.next_cursor.is_none() || held.len() >= MAX_HELD {
                held.sort_by_key(Entry::version);
                self.print(std::mem::take(&mut held))?;
            }
            let Some(next) = page.next_cursor else { break };
            page = self.page_at_last(Position { cursor: Some(&next), ..first }).await?;
        }
        cursor.advance(next_since);
        Ok(())
    }

    /// Asks until the server is back.
    async fn page_at_last(&self, position: Position<'_>) -> anyhow::Result<Page> {
        let mut was_away = false;
        loop {
            match self.filters.page(&self.remote, position).await {
                Err(error) if error.may_pass() => {
                    if !std::mem::replace(&mut was_away, true) {
                        remark(&format!("{error}; trying again"));
                    }
                    sleep(LOOK_EVERY).await;
                }
                answer => {
                    if was_away {
                        remark("The server is back.");
                    }
                    return Ok(answer?);
                }
            }
        }
    }

    fn print(&mut self, entries: Vec<Entry>) -> io::Result<()> {
        let mut out = BufWriter::new(io::stdout().lock());
        match &mut self.table {
            Some(table) => table.write(&mut out, &Vec::from_iter(entries.iter().map(Entry::row)))?,
            None => entries.iter().try_for_each(|entry| writeln!(out, "{}", terminal::json_line(&entry.json)))?,
        }
        out.flush()
    }
}

fn remark(text: &str) {
    eprintln!("{}", style(text).for_stderr().dim());
}
