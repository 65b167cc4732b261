//! All that is known of one URL.

use std::collections::BTreeSet;

use ledger::{
    Result,
    database::{Connection, Database, Sql},
};
use model::{Caller, InspectQuery, Inspection, Outlook, SearchQuery, Seq, SiteName};
use names::UrlRule;
use url::{Position, Url};

use crate::{
    fleet::Fleet,
    index_names::{path_name, prefix_name, tag_name},
    input,
    questions::{Question, StoreAnswer},
    receipts::report,
    sites::Sites,
};

/// Of a page's tags, and of its path's prefixes, so many are looked up among past busts.
const NAMES_SEARCHED: usize = 200;

const LINKS_SHOWN: usize = 20;

pub struct Inspector {
    pub database: Database,
    pub sites: Sites,
    pub fleet: Fleet,
}

impl Inspector {
    pub async fn inspect(&self, caller: &Caller, query: &InspectQuery) -> Result<Inspection> {
        let site = self.sites.choose(caller, query.site.as_ref())?;
        let rule = input::selection(site, &[], std::slice::from_ref(&query.url), &[])?.urls.remove(0);
        let host = Url::parse(query.url.trim())
            .ok()
            .map(|url| url[Position::BeforeHost..Position::AfterPort].to_owned());
        let url = input::as_requested(rule.as_str());
        let (route, tags) = site.rules().route_of(url.split('?').next().unwrap_or_default());

        let pick = |answer| if let StoreAnswer::Outlook(outlook) = answer { Some(*outlook) } else { None };
        let (answers, coverage) =
            self.fleet.ask_all(site, Question::Explain { host, url: url.clone() }, pick).await?;
        let replicas: Vec<_> =
            answers.into_iter().map(|(replica, outlook)| Outlook { replica, ..outlook }).collect();
        let stored =
            replicas.iter().flat_map(|outlook| &outlook.pages).flat_map(|page| page.tags.iter().cloned());
        let tags =
            Vec::from_iter(stored.chain(tags.iter().map(ToString::to_string)).collect::<BTreeSet<_>>());

        let read = async {
            let mut read = self.database.snapshot().await?;
            let last = last_bust(&mut read, &site.name, &rule, &tags).await?;
            Ok((
                withdrawal(&mut read, &site.name, &rule).await?,
                report::receipts(&mut read, last.as_slice()).await?.pop(),
            ))
        };
        let (withdrawal, last_bust) = self.database.watched(read).await?;
        let links = SearchQuery {
            site: Some(site.name.clone()),
            links_to: Some(url.clone()),
            limit: Some(LINKS_SHOWN),
            ..SearchQuery::default()
        };
        let linked_from = self.fleet.search(caller, &links).await?.items;
        Ok(Inspection {
            linked_from,
            site: site.name.clone(),
            url,
            route,
            tags,
            withdrawal,
            last_bust,
            replicas,
            coverage,
        })
    }
}

async fn withdrawal(connection: &mut Connection, site: &SiteName, url: &UrlRule) -> Result<Option<String>> {
    let tombstones: Vec<(String, String)> =
        sqlx::query_as("SELECT t.url, b.id FROM tombstones t JOIN busts b ON b.seq = t.withdrawal WHERE t.site = $1 AND t.page = $2 ORDER BY b.seq DESC")
            .bind(site.as_str())
            .bind(url.page().as_str())
            .fetch_all(connection)
            .await?;
    Ok(tombstones
        .into_iter()
        .find_map(|(blocked, id)| UrlRule::from(blocked).covers(url.as_str()).then_some(id)))
}

async fn last_bust(
    connection: &mut Connection,
    site: &SiteName,
    url: &UrlRule,
    tags: &[String],
) -> Result<Option<Seq>> {
    let path = url.page().as_str();
    let prefixes = path.char_indices().map(|(at, last)| prefix_name(&path[..at + last.len_utf8()]));
    let names = tags
        .iter()
        .map(|tag| tag_name(tag))
        .take(NAMES_SEARCHED)
        .chain(prefixes.take(NAMES_SEARCHED))
        .chain([path_name(path)]);

    let mut sql = Sql::new("WITH wanted (name) AS (VALUES ");
    sql.each(names, |row, name| {
        row.push("(").bind(name).push(")");
    });
    sql.push(") SELECT MAX((SELECT n.bust FROM bust_names n JOIN busts b ON b.seq = n.bust WHERE n.name = wanted.name AND b.site || '' = ");
    sql.bind(site.as_str()).push(" ORDER BY n.bust DESC LIMIT 1)) FROM wanted");
    sql.push(" UNION ALL SELECT (SELECT seq FROM busts WHERE kind = 'flush' AND site || '' = ")
        .bind(site.as_str())
        .push(" ORDER BY seq DESC LIMIT 1)");
    Ok(sql.rows::<(Option<i64>,)>(connection).await?.into_iter().filter_map(|(seq,)| seq).max().map(Seq))
}
