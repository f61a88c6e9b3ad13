//! The style sheet, the script and the icon, which are part of the binary.

use std::sync::LazyLock;

use axum::response::IntoResponse;
use http::header;
use sha2::{Digest, Sha256};

use super::page::{Answer, Path};
use crate::api::ApiError;

const STYLE: &str = concat!(include_str!("assets/base.css"), include_str!("assets/pages.css"));

const FILES: [(&str, &str, &str); 3] = [
    ("console.css", "text/css; charset=utf-8", STYLE),
    ("console.js", "text/javascript; charset=utf-8", include_str!("assets/console.js")),
    ("icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

/// Pages put it in each file's address, so that a browser can keep the files and still notice an upgrade.
pub(super) fn version() -> &'static str {
    static VERSION: LazyLock<String> =
        LazyLock::new(|| hex::encode(&Sha256::digest(FILES.map(|(.., text)| text).concat())[..6]));
    &VERSION
}

pub(super) async fn serve(Path(wanted): Path) -> Answer {
    let (_, kind, text) =
        FILES.into_iter().find(|(name, ..)| *name == wanted).ok_or(ApiError::not_found("there is no such file"))?;
    Ok(([(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, "max-age=3600")], text).into_response())
}
