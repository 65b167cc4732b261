//! Characters that a person cannot see, or cannot tell apart.

use std::borrow::Cow;

use icu_properties::{CodePointSetData, props::DefaultIgnorableCodePoint};
use percent_encoding::percent_decode_str;
use unicode_normalization::UnicodeNormalization;

pub fn is_invisible(c: char) -> bool {
    CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(c)
}

/// Appends the one spelling of all the texts that read as this one.
pub fn fold_onto(folded: &mut String, text: &str) {
    if text.is_ascii() {
        let start = folded.len();
        folded.push_str(text.trim_ascii());
        folded[start..].make_ascii_lowercase();
    } else {
        let visible: String = text.chars().filter(|c| !is_invisible(*c)).nfkc().collect();
        folded.push_str(&visible.trim().to_lowercase().replace('\u{2010}', "-"));
    }
}

/// Without the invisible characters that chat programs and word processors add, raw or escaped.
/// Joiners and variation selectors stay inside a word, where Persian and emoji need them.
pub fn visible(pasted: &str) -> Cow<'_, str> {
    if pasted.is_ascii() && !pasted.contains('%') {
        return pasted.trim().into();
    }
    let (mut kept, mut rest) = (String::with_capacity(pasted.len()), pasted);
    let mut follows_ascii = true;
    while let Some((c, spelled)) = first_character(rest) {
        let shapes_a_word = matches!(c, '\u{200c}' | '\u{200d}' | '\u{fe00}'..='\u{fe0f}') && !follows_ascii;
        if !is_invisible(c) || shapes_a_word {
            kept.push_str(spelled);
            follows_ascii = c.is_ascii();
        }
        rest = &rest[spelled.len()..];
    }
    kept.trim().to_owned().into()
}

/// With its spelling, which may be two or three escaped bytes.
fn first_character(text: &str) -> Option<(char, &str)> {
    let escaped = [6, 9].into_iter().filter(|_| text.starts_with('%')).find_map(|length| {
        let spelled = text.get(..length)?;
        let c: char = percent_decode_str(spelled).decode_utf8().ok()?.parse().ok()?;
        Some((c, spelled))
    });
    escaped.or_else(|| text.chars().next().map(|c| (c, &text[..c.len_utf8()])))
}
