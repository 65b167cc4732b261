use std::{
    fmt::Display,
    ops::Range,
    path::{Path, PathBuf},
};

use anyhow::{Error, Result, anyhow};

use super::Options;

/// A config file's text, so that an error can name its line.
pub(super) struct Source {
    path: PathBuf,
    text: String,
}

impl Source {
    pub fn read(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path else { return Ok(Self::built_in(String::new())) };
        let text = std::fs::read_to_string(path).map_err(|cause| {
            anyhow!("cannot read {}: {cause}\nGive --config a TOML file in UTF-8.", path.display())
        })?;
        Ok(Self { path: path.to_owned(), text })
    }

    pub fn built_in(text: String) -> Self {
        Self { path: PathBuf::new(), text }
    }

    /// An error gives the line's number and not its text, which may hold a password.
    pub fn parse(&self) -> Result<Options> {
        let mut options: Options = toml::from_str(&self.text)
            .map_err(|error| self.error(error.span().unwrap_or_default(), error.message()))?;
        for path in
            [&mut options.data, &mut options.nats_credentials, &mut options.nats_ca].into_iter().flatten()
        {
            *path = self.beside(path);
        }
        Ok(options)
    }

    /// A path in the file counts from the file's folder.
    pub fn beside(&self, path: &Path) -> PathBuf {
        self.path.parent().unwrap_or(Path::new("")).join(path)
    }

    pub fn at(&self, span: &Range<usize>, message: impl Display) -> String {
        let line = self.text.bytes().take(span.start).filter(|&byte| byte == b'\n').count() + 1;
        format!("{}:{line}: {message}", self.path.display())
    }

    pub fn error(&self, span: Range<usize>, message: impl Display) -> Error {
        anyhow!(self.at(&span, message))
    }
}
