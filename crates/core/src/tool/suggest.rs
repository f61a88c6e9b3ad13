//! "Did you mean …?"

use super::mistake::quoted;

/// Nothing that can be suggested is longer.
const MAX_NAME_BYTES: usize = 64;

/// The known name that `given` is most likely a slip for. Letter case, spaces, `_` and `-` count for nothing.
pub(super) fn nearest<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if given.len() > MAX_NAME_BYTES {
        return None;
    }
    let bare = |name: &str| name.to_lowercase().replace(|c: char| c.is_whitespace() || c == '_' || c == '-', "");
    let given = bare(given);
    let ranked = known.into_iter().filter_map(|name| {
        let candidate = bare(name);
        let distance = strsim::osa_distance(&given, &candidate);
        let is_part =
            given.len().min(candidate.len()) >= 4 && (candidate.contains(&given) || given.contains(&candidate));
        (distance <= given.chars().count().div_ceil(4) || is_part).then_some((distance, name))
    });
    ranked.min_by_key(|(distance, _)| *distance).map(|(_, name)| name)
}

pub(super) fn did_you_mean(name: &str) -> String {
    format!("did you mean {}?", quoted(name))
}

/// `` `a`, `b`, `c` ``
pub(super) fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    names.into_iter().map(quoted).collect::<Vec<_>>().join(", ")
}
