//! Files that a command is given to read.

use std::{io::Read, path::Path};

use anyhow::{Result, anyhow, ensure};

use crate::lists::{self, ListError};

/// `-` is standard input.
pub fn text(file: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read = if file == "-" {
        std::io::stdin().read_to_end(&mut bytes)
    } else {
        std::fs::File::open(file).and_then(|mut file| file.read_to_end(&mut bytes))
    };
    read.map_err(|cause| anyhow!("cannot read {}: {cause}", file.display()))?;
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_damaged, "{} is not UTF-8 or UTF-16 text\nSave it as \"CSV UTF-8\".", file.display());
    Ok(text.into_owned())
}

/// Prints a warning for each row that is left out.
pub fn list(file: Option<&Path>, read: lists::Reader) -> Result<Vec<String>> {
    let Some(file) = file else { return Ok(Vec::new()) };
    let name = file.display();
    let list = read(&text(file)?, usize::MAX).map_err(|error| match error {
        ListError::TooLong => anyhow!("{name} is too long"),
        ListError::Unclear { line, cause, fix } => anyhow!("{name}:{line}: {cause}\n{fix}"),
    })?;
    list.warnings().for_each(|warning| eprintln!("warning: {name}: {warning}"));
    ensure!(!list.names.is_empty(), "{name} lists nothing");
    Ok(list.names)
}
