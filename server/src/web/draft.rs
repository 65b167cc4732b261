//! Turns what was typed into the console's form into a command.

use isr::limits::NAMES_PER_BUST;
use model::{Action, Code, Command, Draft, Mode, NewBust, NewFlush, NewWithdrawal, Problem};

use super::extract::too_many_names;
use crate::lists::{self, ListError};

/// 50 columns for each name. An empty cell takes memory too.
const MOST_SEPARATORS: usize = 50 * NAMES_PER_BUST;

/// With a warning for each row of a list that was left out.
pub fn command(draft: Draft) -> Result<(Command, Vec<String>), Problem> {
    let Draft { action, site, post, withdrawal, tags, urls, prefixes, mentions, status, reason } = draft;
    let mut warnings = Vec::new();
    let mut read = |label: &str, reader: lists::Reader, text: &str| {
        if text.bytes().filter(|byte| lists::SEPARATORS.contains(byte)).nth(MOST_SEPARATORS).is_some() {
            return Err(too_many_names(label));
        }
        let list = reader(text, NAMES_PER_BUST).map_err(|error| match error {
            ListError::TooLong => too_many_names(label),
            ListError::Unclear { line, cause, fix } => {
                Code::InvalidRequest.because(format!("{label}, line {line}: {cause}."), fix)
            }
        })?;
        warnings.extend(list.warnings().map(|warning| format!("{label}, {warning}")));
        Ok(list.names)
    };
    let dry_run = false;
    let command = match action {
        Action::Purge | Action::Stale => Command::Bust(NewBust {
            site,
            tags: read("Tags", lists::tags, &tags)?,
            urls: read("URLs", lists::urls, &urls)?,
            prefixes: read("Prefixes", lists::urls, &prefixes)?,
            mentions: mentions == Some(true),
            mode: if action == Action::Stale { Mode::Stale } else { Mode::Purge },
            reason,
            dry_run,
        }),
        Action::Flush => Command::Flush(NewFlush { site, reason, dry_run }),
        Action::Withdraw => Command::Withdraw(NewWithdrawal {
            site,
            post,
            urls: read("URLs", lists::urls, &urls)?,
            tags: read("Tags", lists::tags, &tags)?,
            status: status.unwrap_or_default(),
            reason,
            dry_run,
        }),
        Action::Restore => Command::Restore { withdrawal: withdrawal.unwrap_or_default(), reason },
    };
    Ok((command, warnings))
}
