//! Where JSON's tokens end. Each function takes the offset of a token's first byte and gives the offset after its
//! last, or as the error the offset of the byte that does not belong.

pub(super) type End = Result<usize, usize>;

#[inline]
pub(super) fn skip_spaces(bytes: &[u8], mut at: usize) -> usize {
    while matches!(bytes.get(at), Some(b' ' | b'\n' | b'\r' | b'\t')) {
        at += 1;
    }
    at
}

/// The offset of the next quote, backslash or control character, or the end. Looks at eight bytes at a time.
#[inline]
pub(super) fn skip_plain_text(bytes: &[u8], mut at: usize) -> usize {
    const ONES: u64 = u64::MAX / 255;
    while let Some(chunk) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
        let word = u64::from_le_bytes(*chunk);
        // Subtracting sets the top bit of an ASCII byte only if the byte is less than what is subtracted.
        let equal_to = |byte: u8| (word ^ (ONES * u64::from(byte))).wrapping_sub(ONES);
        let found = (equal_to(b'"') | equal_to(b'\\') | word.wrapping_sub(ONES * 0x20)) & !word & (ONES << 7);
        if found != 0 {
            return at + found.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    while bytes.get(at).is_some_and(|byte| !matches!(byte, b'"' | b'\\' | ..0x20)) {
        at += 1;
    }
    at
}

#[inline]
pub(super) fn string_end(bytes: &[u8], start: usize) -> End {
    let mut at = start + 1;
    loop {
        at = skip_plain_text(bytes, at);
        match bytes.get(at) {
            Some(b'"') => return Ok(at + 1),
            Some(b'\\') => at = escape_end(bytes, at)?,
            _ => return Err(at),
        }
    }
}

fn escape_end(bytes: &[u8], start: usize) -> End {
    match bytes.get(start + 1) {
        Some(b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't') => Ok(start + 2),
        Some(b'u') => (start + 2..start + 6)
            .find(|&at| !bytes.get(at).is_some_and(u8::is_ascii_hexdigit))
            .map_or(Ok(start + 6), Err),
        _ => Err(start + 1),
    }
}

#[inline]
pub(super) fn number_end(bytes: &[u8], start: usize) -> End {
    let mut at = start + usize::from(bytes.get(start) == Some(&b'-'));
    at = if bytes.get(at) == Some(&b'0') { at + 1 } else { digits_end(bytes, at)? };
    if bytes.get(at) == Some(&b'.') {
        at = digits_end(bytes, at + 1)?;
    }
    if matches!(bytes.get(at), Some(b'e' | b'E')) {
        at = digits_end(bytes, at + 1 + usize::from(matches!(bytes.get(at + 1), Some(b'+' | b'-'))))?;
    }
    Ok(at)
}

#[inline]
fn digits_end(bytes: &[u8], start: usize) -> End {
    let mut at = start;
    while bytes.get(at).is_some_and(u8::is_ascii_digit) {
        at += 1;
    }
    if at > start { Ok(at) } else { Err(at) }
}

#[inline]
pub(super) fn word_end(bytes: &[u8], start: usize, word: &[u8]) -> End {
    if bytes[start..].starts_with(word) {
        return Ok(start + word.len());
    }
    Err(start + word.iter().zip(&bytes[start..]).take_while(|(wanted, found)| wanted == found).count())
}
