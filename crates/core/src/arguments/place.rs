//! A place in the arguments. It lives on the stack of a walk, and becomes text only when there is something to say.

use std::fmt;

use crate::json::excerpt;

const MAX_KEY_CHARS: usize = 64;
const MAX_PATH_CHARS: usize = 200;

pub(super) enum Place<'a> {
    Top,
    Key(&'a Place<'a>, &'a str),
    Index(&'a Place<'a>, usize),
}

impl Place<'_> {
    /// How many arrays and objects a value at this place lies in.
    pub(super) fn depth(&self) -> usize {
        match self {
            Self::Top => 0,
            Self::Key(parent, _) | Self::Index(parent, _) => parent.depth() + 1,
        }
    }

    fn path(&self) -> String {
        // The model chooses the keys, and warnings reach logs and terminals.
        let plain = |key| excerpt(key, MAX_KEY_CHARS).escape_debug().to_string();
        match self {
            Self::Top => String::new(),
            Self::Key(Self::Top, key) => plain(key),
            Self::Key(parent, key) => format!("{}.{}", parent.path(), plain(key)),
            Self::Index(parent, index) => format!("{}.{index}", parent.path()),
        }
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Top => formatter.write_str("The arguments"),
            _ => write!(formatter, "`{}`", excerpt(&self.path(), MAX_PATH_CHARS)),
        }
    }
}
