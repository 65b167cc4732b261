use std::fmt;

use ahash::HashSet;

/// In a site's list, this stands for the built-in names.
const DEFAULTS: &str = "@defaults";

/// Names of cookies, parameters or headers, each whole or ending in `*`.
#[derive(Clone, Default)]
pub struct NameList {
    /// As the site wrote them.
    written: Vec<String>,
    whole: HashSet<Box<[u8]>>,
    /// Sorted, and none starts with another.
    starts: Vec<Box<[u8]>>,
}

impl NameList {
    /// The built-in names alone, which have blanks between them.
    pub fn of(defaults: &str) -> Self {
        Self::new(vec![DEFAULTS.to_owned()], defaults)
    }

    /// A site's list, in which `"@defaults"` stands for the built-in names.
    pub fn new(written: Vec<String>, defaults: &str) -> Self {
        let built_in = defaults.split_whitespace().filter(|_| written.iter().any(|name| name == DEFAULTS));
        let (mut whole, mut starts) = (HashSet::default(), Vec::<Box<[u8]>>::new());
        for name in written.iter().map(String::as_str).filter(|name| *name != DEFAULTS).chain(built_in) {
            match name.strip_suffix('*') {
                Some(start) => starts.push(start.as_bytes().into()),
                None => _ = whole.insert(name.as_bytes().into()),
            }
        }
        starts.sort();
        starts.dedup_by(|longer, shorter| longer.starts_with(shorter));
        Self { written, whole, starts }
    }

    /// The built-in names and these.
    pub fn adding(more: Vec<String>, defaults: &str) -> Self {
        let all = more.iter().cloned().chain([DEFAULTS.to_owned()]).collect();
        Self { written: more, ..Self::new(all, defaults) }
    }

    pub fn contains(&self, name: &[u8]) -> bool {
        let up_to = self.starts.partition_point(|start| **start <= *name);
        self.starts[..up_to].last().is_some_and(|start| name.starts_with(start)) || self.whole.contains(name)
    }

    /// By its whole name, and not by a `*`.
    pub fn has_whole(&self, name: &[u8]) -> bool {
        self.whole.contains(name)
    }

    /// The config line that sets `key` to this list and one more name.
    pub fn line_with(&self, key: &str, name: &str) -> String {
        let names = self.written.iter().map(String::as_str).chain([name]);
        let quoted: Vec<_> = names.map(|name| serde_json::Value::from(name).to_string()).collect();
        format!("{key} = [{}]", quoted.join(", "))
    }
}

impl PartialEq for NameList {
    fn eq(&self, other: &Self) -> bool {
        self.written == other.written
    }
}

/// The same on every replica, as a hash set's order is not.
impl fmt::Debug for NameList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.written.fmt(f)
    }
}
