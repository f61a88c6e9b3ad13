//! Statements and rows in a form that both databases take. SQL is written once, with `?1`-style parameters.

use std::borrow::Cow;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sidecall_core::id::Id;
use sidecall_core::time::Millis;

use super::StoreError;

/// The three types that the schema uses. A null keeps its type, which PostgreSQL wants to know.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Cell {
    Integer(Option<i64>),
    Text(Option<Cow<'static, str>>),
    Blob(Option<Vec<u8>>),
}

impl Cell {
    /// The bytes that it holds beyond its own size.
    pub(super) fn payload(&self) -> usize {
        match self {
            Self::Text(Some(text)) => text.len(),
            Self::Blob(Some(blob)) => blob.len(),
            _ => 0,
        }
    }
}

/// A Rust type that one column holds.
pub(crate) trait Column: Sized {
    fn into_cell(value: Option<Self>) -> Cell;
    fn from_cell(cell: Cell) -> Option<Self>;
}

impl Column for i64 {
    fn into_cell(value: Option<Self>) -> Cell {
        Cell::Integer(value)
    }

    fn from_cell(cell: Cell) -> Option<Self> {
        if let Cell::Integer(value) = cell { value } else { None }
    }
}

impl Column for Id {
    fn into_cell(value: Option<Self>) -> Cell {
        Cell::Integer(value.map(|id| id.0))
    }

    fn from_cell(cell: Cell) -> Option<Self> {
        i64::from_cell(cell).map(Self)
    }
}

impl Column for Millis {
    fn into_cell(value: Option<Self>) -> Cell {
        Cell::Integer(value.map(|moment| moment.0))
    }

    fn from_cell(cell: Cell) -> Option<Self> {
        i64::from_cell(cell).map(Self)
    }
}

impl Column for String {
    /// PostgreSQL's text cannot hold NUL. Text columns are only searched by; the exact text is in the row's blob.
    fn into_cell(value: Option<Self>) -> Cell {
        Cell::Text(value.map(|text| if text.contains('\0') { text.replace('\0', "\u{fffd}") } else { text }.into()))
    }

    fn from_cell(cell: Cell) -> Option<Self> {
        if let Cell::Text(value) = cell { value.map(Cow::into_owned) } else { None }
    }
}

impl Column for Vec<u8> {
    fn into_cell(value: Option<Self>) -> Cell {
        Cell::Blob(value)
    }

    fn from_cell(cell: Cell) -> Option<Self> {
        if let Cell::Blob(value) = cell { value } else { None }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Statement {
    pub(super) sql: Cow<'static, str>,
    pub(super) cells: Vec<Cell>,
}

impl Statement {
    /// `sql` comes from this program alone, and in few variants: each is prepared once and kept.
    pub(super) fn new(sql: impl Into<Cow<'static, str>>) -> Self {
        Self { sql: sql.into(), cells: Vec::with_capacity(10) }
    }

    pub(super) fn bind<C: Column>(self, value: C) -> Self {
        self.bind_optional(Some(value))
    }

    pub(super) fn bind_optional<C: Column>(mut self, value: Option<C>) -> Self {
        self.cells.push(C::into_cell(value));
        self
    }

    pub(super) fn bind_word(mut self, word: &'static str) -> Self {
        self.cells.push(Cell::Text(Some(word.into())));
        self
    }

    /// Appends `clause` with its `?` bound to the value, if there is one.
    pub(super) fn and<C: Column>(mut self, clause: &str, value: Option<C>) -> Self {
        let Some(value) = value else { return self };
        let numbered = clause.replace('?', &format!("?{}", self.cells.len() + 1));
        self.sql.to_mut().extend([" ", &numbered]);
        self.bind(value)
    }

    /// Roughly the memory that it holds.
    pub(super) fn weight(&self) -> usize {
        self.cells.capacity() * size_of::<Cell>() + self.cells.iter().map(Cell::payload).sum::<usize>()
    }
}

/// One row's cells, read from left to right.
#[derive(Debug)]
pub(crate) struct Row(std::vec::IntoIter<Cell>);

impl Row {
    pub(super) fn new(cells: Vec<Cell>) -> Self {
        Self(cells.into_iter())
    }

    pub(super) fn optional<C: Column>(&mut self) -> Option<C> {
        self.0.next().and_then(C::from_cell)
    }

    pub(super) fn next<C: Column>(&mut self) -> Result<C, StoreError> {
        self.optional().ok_or_else(|| StoreError::Damaged("a column is empty or of the wrong type".into()))
    }

    pub(super) fn decoded<T: DeserializeOwned>(&mut self) -> Result<T, StoreError> {
        decode(&self.next::<Vec<u8>>()?)
    }
}

/// Blobs are MessagePack, with a struct's fields by position.
pub(super) fn encode(value: &impl Serialize, size_hint: usize) -> Vec<u8> {
    let mut blob = Vec::with_capacity(size_hint);
    rmp_serde::encode::write(&mut blob, value).expect("plain data always encodes into memory");
    blob
}

pub(super) fn decode<T: DeserializeOwned>(blob: &[u8]) -> Result<T, StoreError> {
    rmp_serde::from_slice(blob).map_err(|error| StoreError::Damaged(error.to_string()))
}
