//! A body that arrives in pieces.

use std::mem::take;

use bytes::{Bytes, BytesMut};

/// One piece is never copied. Several are joined at once, since each would keep a whole read buffer alive.
#[derive(Default)]
pub(crate) struct Buffer {
    only: Bytes,
    joined: BytesMut,
}

impl Buffer {
    pub(crate) fn len(&self) -> usize {
        self.only.len() + self.joined.len()
    }

    /// Makes room for the whole body at once. Growing by steps leaves as much again with the allocator.
    pub(crate) fn reserve_for(&mut self, whole: usize) {
        self.joined.reserve(whole.saturating_sub(self.joined.len()));
    }

    pub(crate) fn push(&mut self, piece: Bytes) {
        if self.len() == 0 {
            self.only = piece;
        } else {
            self.joined.reserve(self.only.len() + piece.len());
            self.joined.extend_from_slice(&take(&mut self.only));
            self.joined.extend_from_slice(&piece);
        }
    }

    pub(crate) fn take(&mut self) -> Bytes {
        if self.joined.is_empty() { take(&mut self.only) } else { take(&mut self.joined).freeze() }
    }
}
