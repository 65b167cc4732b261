//! The files that a walk found.

use std::collections::{HashMap, HashSet};

use ledger::{
    Result,
    database::Connection,
    rows::{OnConflict, insert},
};
use model::Seq;
use serde::Serialize;
use sqlx::FromRow;

pub(super) const MOST_FILES: usize = 50_000;
/// The `url` of the file that holds the URLs whose removal waits for an operator.
pub(super) const HELD: &str = "";

#[derive(Clone, FromRow, Serialize)]
pub(super) struct File {
    pub url: String,
    pub parent: Option<String>,
    pub list: Option<String>,
    pub urls: i64,
    pub error: Option<String>,
    /// An index with entries that could not be read, which may be its old children.
    #[sqlx(skip)]
    #[serde(skip)]
    pub is_partial: bool,
}

pub(super) async fn read(connection: &mut Connection, root: Seq, limit: usize) -> Result<Vec<File>> {
    let query = sqlx::query_as(
        "SELECT f.* FROM sitemaps s JOIN sitemap_files f ON f.walk = s.walk WHERE s.id = $1 ORDER BY f.position LIMIT $2",
    );
    Ok(query.bind(root.0).bind(limit as i64).fetch_all(connection).await?)
}

pub(super) async fn write(
    connection: &mut Connection,
    walk: Seq,
    first_position: usize,
    files: &[File],
) -> Result<()> {
    #[derive(Serialize)]
    struct FileRow<'a> {
        walk: Seq,
        position: usize,
        #[serde(flatten)]
        file: &'a File,
    }
    let rows = (first_position..).zip(files).map(|(position, file)| FileRow { walk, position, file });
    insert(connection, "sitemap_files", &Vec::from_iter(rows), OnConflict::Fail).await
}

pub(super) fn lists(files: &[File]) -> Vec<&str> {
    let mut lists: Vec<_> = files.iter().filter_map(|file| file.list.as_deref()).collect();
    lists.sort_unstable();
    lists.dedup();
    lists
}

fn by_parent(files: &[File]) -> HashMap<Option<&str>, Vec<&File>> {
    let mut children: HashMap<_, Vec<_>> = HashMap::new();
    files.iter().for_each(|file| children.entry(file.parent.as_deref()).or_default().push(file));
    children
}

/// The new tree, each index before its children. A file that failed or came back empty keeps what it
/// held in the old tree, so that it prunes nothing.
pub(super) fn merge(new: &[File], old: &[File]) -> Vec<File> {
    let (new_children, old_children) = (by_parent(new), by_parent(old));
    let old_by_url: HashMap<_, _> = old.iter().map(|file| (file.url.as_str(), file)).collect();
    let walked: HashSet<_> = new.iter().map(|file| file.url.as_str()).collect();

    let (mut merged, mut stack) = (Vec::new(), new_children.get(&None).cloned().unwrap_or_default());
    while let Some(file) = stack.pop() {
        let key = Some(file.url.as_str());
        let mut children = new_children.get(&key).cloned().unwrap_or_default();
        let mut file = file.clone();
        if (file.is_partial || children.is_empty())
            && file.urls == 0
            && let Some(before) = old_by_url.get(file.url.as_str())
        {
            (file.list, file.urls) = (before.list.clone(), before.urls);
            children.extend(
                old_children
                    .get(&key)
                    .into_iter()
                    .flatten()
                    .filter(|child| !walked.contains(child.url.as_str())),
            );
        }
        children.sort_by(|a, b| (b.url.len(), &b.url).cmp(&(a.url.len(), &a.url)));
        stack.extend(children);
        merged.push(file);
    }
    merged
}
