//! The fence that our Next.js handler puts on its answers.

use http::{HeaderMap, HeaderName};
use model::Seq;

/// An event up to which no bust voids the answer's entry, and then the one before its render.
pub const FENCE_HEADER: HeaderName = HeaderName::from_static("purgeboard-fence");

pub(crate) fn take_fence(answer: &mut HeaderMap) -> Option<(Seq, Seq)> {
    let field = answer.remove(FENCE_HEADER)?;
    let (good_until, rendered) = field.to_str().ok()?.split_once(' ')?;
    Some((Seq(good_until.parse().ok()?), Seq(rendered.parse().ok()?)))
}
