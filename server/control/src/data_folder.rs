//! A replica's own folder. Whoever holds its lock is that replica.

use std::{
    fs::{DirBuilder, File, TryLockError},
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use ledger::{StartError, secret::random_id};
use serde::{Serialize, de::DeserializeOwned};

const IDENTITY: &str = "replica.json";

pub struct DataFolder {
    files: Files,
    pub replica_id: String,
    _lock: File,
}

/// The small JSON files in a data folder.
#[derive(Clone)]
pub struct Files(PathBuf);

impl DataFolder {
    pub fn lock(path: &Path) -> Result<Self, StartError> {
        let files = Files(path.to_owned());
        let failed = |cause| files.failed(cause);
        DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(failed)?;
        let lock = File::create(path.join("lock")).map_err(failed)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => StartError::FolderInUse(path.to_owned()),
            TryLockError::Error(cause) => failed(cause),
        })?;
        let replica_id = match files.read(IDENTITY)? {
            Some(id) => id,
            None => {
                let id = random_id();
                files.write_now(IDENTITY, &serde_json::to_vec(&id).unwrap_or_default()).map_err(failed)?;
                id
            }
        };
        Ok(Self { files, replica_id, _lock: lock })
    }

    pub fn files(&self) -> &Files {
        &self.files
    }
}

impl Files {
    fn failed(&self, cause: io::Error) -> StartError {
        StartError::Folder { path: self.0.clone(), cause }
    }

    fn parse<T>(
        &self,
        name: &str,
        parse: impl FnOnce(&[u8]) -> serde_json::Result<T>,
    ) -> Result<Option<T>, StartError> {
        match std::fs::read(self.0.join(name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read
                .and_then(|bytes| Ok(Some(parse(&bytes)?)))
                .map_err(|cause| self.failed(io::Error::other(format!("{name}: {cause}")))),
        }
    }

    pub fn read<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, StartError> {
        self.parse(name, |bytes| serde_json::from_slice(bytes))
    }

    /// What was written, and then what was appended. A last line that a crash cut short is left out.
    pub fn read_lines<T: DeserializeOwned>(&self, name: &str) -> Result<Vec<T>, StartError> {
        let lines = |bytes: &[u8]| {
            let mut lines: Vec<_> = bytes.split(|byte| *byte == b'\n').map(serde_json::from_slice).collect();
            let has_appended = lines.len() > 1;
            lines.pop_if(|last| has_appended && last.is_err());
            lines.into_iter().collect()
        };
        Ok(self.parse(name, lines)?.unwrap_or_default())
    }

    /// Adds a line durably to a file that exists.
    pub async fn append(&self, name: &str, value: &impl Serialize) -> io::Result<()> {
        let (path, line) = (self.0.join(name), format!("\n{}", serde_json::to_string(value)?));
        let append = move || {
            let mut file = File::options().append(true).open(path)?;
            file.write_all(line.as_bytes())?;
            file.sync_data()
        };
        tokio::task::spawn_blocking(append).await?
    }

    /// Replaces a file durably: after a crash it holds the old value or the new one.
    pub async fn write(&self, name: &str, value: &impl Serialize) -> io::Result<()> {
        let (files, name, bytes) = (self.clone(), name.to_owned(), serde_json::to_vec(value)?);
        tokio::task::spawn_blocking(move || files.write_now(&name, &bytes)).await?
    }

    fn write_now(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let mut draft = tempfile::NamedTempFile::new_in(&self.0)?;
        draft.write_all(bytes)?;
        draft.as_file().sync_all()?;
        draft.persist(self.0.join(name))?;
        File::open(&self.0)?.sync_all()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_an_appended_last_line_may_be_cut_short() {
        let folder = tempfile::tempdir().unwrap();
        let files = Files(folder.path().to_owned());
        files.write("lines", &[1]).await.unwrap();
        files.append("lines", &[2]).await.unwrap();
        assert_eq!(files.read_lines::<[u8; 1]>("lines").unwrap(), [[1], [2]]);
        for (text, lines) in [("[1]\n[2", Some(vec![[1]])), ("[1", None), ("[1]\n[2\n[3]", None)] {
            std::fs::write(folder.path().join("lines"), text).unwrap();
            assert_eq!(files.read_lines::<[u8; 1]>("lines").ok(), lines);
        }
    }
}
