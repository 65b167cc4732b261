//! Finds a bust by its receipt's id.

use ledger::{Bust, Result, bust_in, database::Connection};
use model::{Caller, Code, Problem, Seq};

pub(crate) fn no_receipt(id: &str) -> Problem {
    Code::NotFound
        .because(format!("There is no receipt with the id {id:?}."), "Find it in the list of busts.")
}

/// The bust with this receipt id, if the caller may know of it.
pub(crate) async fn find(connection: &mut Connection, caller: &Caller, id: &str) -> Result<(Seq, Bust)> {
    let seq = seq_of(id).ok_or_else(|| no_receipt(id))?;
    let body: Option<String> = sqlx::query_scalar(
        "SELECT e.body FROM busts b JOIN events e ON e.seq = b.seq WHERE b.seq = $1 AND b.id = $2",
    )
    .bind(seq.0)
    .bind(id)
    .fetch_optional(connection)
    .await?;
    let bust = body.as_deref().map(bust_in).transpose()?.filter(|bust| caller.reaches(&bust.site));
    Ok((seq, bust.ok_or_else(|| no_receipt(id))?))
}

/// The `seq` in a receipt's id.
pub(crate) fn seq_of(id: &str) -> Option<Seq> {
    let (seq, hash) = id.split_once('-')?;
    seq.parse().ok().filter(|_| hash.bytes().all(|byte| byte.is_ascii_hexdigit())).map(Seq)
}
