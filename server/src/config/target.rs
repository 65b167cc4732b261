//! A `[[site.upstream]]` or `[[site.edge]]` table. Its keys are its driver's to read.

use std::{
    collections::BTreeMap,
    fmt::Display,
    path::{Path, PathBuf},
    str::FromStr,
};

use drivers::{Target, TargetConfig};
use model::Layer;
use serde::Deserialize;

use super::source::Source;

#[derive(Clone, Deserialize)]
#[serde(transparent)]
pub(super) struct TargetTable(BTreeMap<String, String>);

impl TargetTable {
    pub fn check(&self, layer: Layer, source: &Source) -> Result<Target, String> {
        Target::from_config(&TargetConfig { layer, keys: &self.0, folder: &source.beside(Path::new("")) })
    }
}

/// Reads what `KEY_env` or `KEY_file` names.
pub(super) fn secret<T: FromStr<Err: Display>>(
    key: &str,
    variable: &Option<String>,
    file: &Option<PathBuf>,
    source: &Source,
) -> Result<Option<T>, String> {
    let file = file.as_ref().map(|file| source.beside(file));
    drivers::read_secret(key, variable.as_deref(), file.as_deref())
}
