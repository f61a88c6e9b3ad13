//! Changes JSON value by value. Most changes to its bytes only break the syntax, and reach nothing behind the parser.

use std::sync::LazyLock;

use fastrand::Rng;
use libfuzzer_sys::fuzzer_mutate;
use serde_json::Value;

/// The keys and values that mean something to sidecall.
static WORDS: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(include_str!("../words.json")).expect("words.json is JSON"));

/// Changes the first `size` bytes of `data`, and gives their new number.
pub fn mutate(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let rng = &mut Rng::with_seed(seed.into());
    if rng.u8(..8) > 0
        && let Ok(mut root) = serde_json::from_slice(&data[..size])
    {
        change(&mut root, rng);
        let text = root.to_string();
        if text.len() <= max_size {
            data[..text.len()].copy_from_slice(text.as_bytes());
            return text.len();
        }
    }
    fuzzer_mutate(data, size, max_size)
}

fn change(root: &mut Value, rng: &mut Rng) {
    let new = if rng.u8(..4) == 0 { any_part(root, rng).clone() } else { word("values", rng).clone() };
    let key = word("keys", rng).as_str().expect("keys are text");
    match (any_part(root, rng), rng.u8(..6)) {
        (Value::Object(map), 0) if !map.is_empty() => {
            let old = map.keys().nth(rng.usize(..map.len())).cloned().unwrap_or_default();
            let moved = map.shift_remove(&old).filter(|_| rng.bool());
            map.extend(moved.map(|value| (key.to_owned(), value)));
        }
        (Value::Object(map), 1 | 2) => map.extend(word("entries", rng).as_object().cloned().unwrap_or_default()),
        (Value::Object(map), 3 | 4) => _ = map.insert(key.to_owned(), new),
        (Value::Array(items), 0) => _ = items.pop(),
        (Value::Array(items), 1..=4) => items.insert(rng.usize(..=items.len()), new),
        (Value::String(text), 0) => *text = with_other_bytes(text),
        (Value::String(text), 1..=3) => {
            let at = text.floor_char_boundary(rng.usize(..=text.len()));
            text.insert_str(at, word("pieces", rng).as_str().expect("pieces are text"));
        }
        (Value::String(text), 4) => *text = word("pieces", rng).as_str().expect("pieces are text").to_owned(),
        (part, _) => *part = new,
    }
}

fn word(list: &str, rng: &mut Rng) -> &'static Value {
    rng.choice(WORDS[list].as_array().expect("words.json has this list")).expect("no list is empty")
}

fn with_other_bytes(text: &str) -> String {
    let room = text.len() + 16;
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize(room, 0);
    let size = fuzzer_mutate(&mut bytes, text.len(), room);
    String::from_utf8_lossy(&bytes[..size]).into_owned()
}

/// Each value in `root` is as likely as any other.
fn any_part<'a>(root: &'a mut Value, rng: &mut Rng) -> &'a mut Value {
    let mut pointers = Vec::new();
    list_pointers(root, String::new(), &mut pointers);
    root.pointer_mut(&pointers[rng.usize(..pointers.len())]).expect("the pointer was made from this value")
}

fn list_pointers(value: &Value, at: String, pointers: &mut Vec<String>) {
    for (key, inner) in value.as_object().into_iter().flatten() {
        list_pointers(inner, sidecall_core::json::pointer_to(&at, key), pointers);
    }
    for (index, inner) in value.as_array().into_iter().flatten().enumerate() {
        list_pointers(inner, format!("{at}/{index}"), pointers);
    }
    pointers.push(at);
}
