//! The sites as the control plane knows them, and which of them a caller means.

use std::sync::Arc;

use drivers::Target;
use isr::Rules;
use model::{Caller, Code, Problem, SiteName};
use parking_lot::RwLock;

use crate::settings::SiteSettings;

pub struct Site {
    pub name: SiteName,
    pub settings: SiteSettings,
    rules: RwLock<Arc<Rules>>,
}

impl Site {
    pub fn new(settings: SiteSettings, rules: Arc<Rules>) -> Self {
        Self { name: settings.name.clone(), settings, rules: rules.into() }
    }

    pub fn rules(&self) -> Arc<Rules> {
        self.rules.read().clone()
    }

    pub fn replace_rules(&self, rules: Arc<Rules>) {
        *self.rules.write() = rules;
    }
}

#[derive(Clone)]
pub struct Sites(Arc<[Site]>);

impl Sites {
    pub fn new(sites: impl IntoIterator<Item = Site>) -> Self {
        Self(sites.into_iter().collect())
    }

    pub fn all(&self) -> &[Site] {
        &self.0
    }

    pub fn get(&self, name: &SiteName) -> Option<&Site> {
        self.0.iter().find(|site| site.name == *name)
    }

    pub fn seen_by(&self, caller: &Caller) -> impl Iterator<Item = &Site> {
        self.0.iter().filter(|site| caller.reaches(&site.name))
    }

    /// Each target, with its site.
    pub fn targets(&self) -> impl Iterator<Item = (&SiteName, &Target)> {
        self.0.iter().flat_map(|site| site.settings.targets.iter().map(|target| (&site.name, target)))
    }

    /// The named site, or else the only one that the caller can see.
    pub fn choose(&self, caller: &Caller, name: Option<&SiteName>) -> Result<&Site, Problem> {
        let names = || self.seen_by(caller).map(|site| site.name.as_str()).collect::<Vec<_>>().join(", ");
        if let Some(name) = name.filter(|name| !caller.reaches(name)) {
            return Err(Code::Forbidden.because(
                format!("This token is not for the site {name}."),
                "Use a token for that site, or one for all sites.",
            ));
        }
        let mut sites = self.seen_by(caller).filter(|site| name.is_none_or(|name| *name == site.name));
        match (sites.next(), sites.next()) {
            (Some(site), None) => Ok(site),
            (Some(_), Some(_)) => Err(Code::InvalidRequest
                .because("There is more than one site.", format!("Set `site` to one of: {}.", names()))),
            (None, _) => Err(Code::NotFound.because(
                format!("There is no site {}.", name.or(caller.site.as_ref()).map_or("", SiteName::as_str)),
                format!("The sites are: {}.", names()),
            )),
        }
    }

    /// The site that a list is limited to, by its filter or by the caller's token.
    pub(crate) fn filter(
        &self,
        caller: &Caller,
        name: Option<&SiteName>,
    ) -> Result<Option<SiteName>, Problem> {
        name.or(caller.site.as_ref())
            .map(|name| Ok(self.choose(caller, Some(name))?.name.clone()))
            .transpose()
    }
}
