//! Numbers that keep their value: what is written out equals, in decimal, what was read.

use serde_json::Number;

/// The value of a well-formed JSON number, if a `Number` can carry it.
pub(super) fn exact(text: &str) -> Option<Number> {
    if !text.contains(['.', 'e', 'E']) {
        return Number::from_i128(text.parse().ok()?);
    }
    let written = Decimal::read(text)?;
    let float = Number::from_f64(text.parse().ok()?);
    float.filter(|float| Decimal::read(&float.to_string()).as_ref() == Some(&written)).or_else(|| written.integer())
}

/// The same number with no fraction or exponent, if it is whole and fits in 64 bits.
pub(super) fn integer(number: &Number) -> Option<Number> {
    Decimal::read(&number.to_string())?.integer()
}

/// `digits` × 10^`exponent`, with no zero at either end of `digits`, so that equal values compare equal.
#[derive(Default, PartialEq)]
struct Decimal {
    negative: bool,
    digits: String,
    exponent: i64,
}

impl Decimal {
    fn read(text: &str) -> Option<Self> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all = [whole, fraction].concat();
        let significant = all.trim_start_matches(['-', '0']);
        let digits = significant.trim_end_matches('0');
        if digits.is_empty() {
            return Some(Self::default());
        }
        let shift = (significant.len() - digits.len()) as i64 - fraction.len() as i64;
        let exponent = exponent.parse::<i64>().ok()?.checked_add(shift)?;
        Some(Self { negative: whole.starts_with('-'), digits: digits.to_owned(), exponent })
    }

    fn integer(&self) -> Option<Number> {
        if self.digits.is_empty() {
            return Some(0.into());
        }
        let scale = 10_i128.checked_pow(self.exponent.try_into().ok()?)?;
        let size = self.digits.parse::<i128>().ok()?.checked_mul(scale)?;
        Number::from_i128(if self.negative { -size } else { size })
    }
}
