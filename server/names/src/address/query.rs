//! Which of a query's parameters choose the page.

use std::{borrow::Cow, sync::LazyLock};

use crate::name_list::NameList;

/// They say how a visitor came, and not which page they want. In lower case.
pub const TRACKING_PARAMETERS: &str = "
    utm_* gclid gclsrc gbraid wbraid dclid gad_source gad_campaignid srsltid _ga _gl _gac ga_source ga_medium
    ga_campaign ga_term ga_content fbclid fb_action_ids fb_action_types fb_source fb_ref mibextid igshid igsh
    msclkid twclid ttclid li_fat_id sccid rdt_cid epik yclid ysclid ymclid _openstat tblci obclid dicbo
    mc_cid mc_eid _hsenc _hsmi __hstc __hssc __hsfp hsctatracking hsa_* mkt_tok _kx _ke vero_id vero_conv
    oly_anon_id oly_enc_id ml_subscriber ml_subscriber_hash ck_subscriber_id _bhlid __s elqtrackid s_kwcid ef_id
    s_cid mtm_* matomo_* piwik_* pk_campaign pk_kwd pk_keyword pk_source pk_medium pk_content pk_cid pk_vid
    at_medium at_campaign xtor wt_mc wt.mc_id irclickid irgwc cjevent awc sscid wickedid _branch_match_id
    guccounter guce_referrer guce_referrer_sig ref_src";

/// A router's own way to ask for a page's data. Whoever pastes such an address means the page.
const ROUTER_PARAMETERS: [&str; 7] = [
    "_rsc",
    "__nextdatareq",
    "_data",
    "_routes",
    "_wrapper_format",
    "x-sveltekit-invalidated",
    "x-sveltekit-trailing-slash",
];

/// They ask for a feed, an API record or another format at a page's path.
const FORMAT_PARAMETERS: [&str; 8] =
    ["index", "_format", "amp", "feed", "embed", "rest_route", "qdata", "__nextlocale"];

/// One `name=value` as it is spelled.
#[derive(Clone, Copy)]
pub struct Parameter<'a>(pub &'a str);

pub fn parameters(query: &str) -> impl Iterator<Item = Parameter<'_>> {
    query.split('&').filter(|pair| !pair.is_empty()).map(Parameter)
}

pub fn joined<'a>(parameters: impl Iterator<Item = Parameter<'a>>) -> String {
    parameters.map(|parameter| parameter.0).collect::<Vec<_>>().join("&")
}

impl<'a> Parameter<'a> {
    pub fn decoded(self) -> (Cow<'a, str>, Cow<'a, str>) {
        form_urlencoded::parse(self.0.as_bytes()).next().unwrap_or_default()
    }

    pub fn name(self) -> Cow<'a, str> {
        Parameter(self.0.split('=').next().unwrap_or_default()).decoded().0
    }

    /// As it is spelled. A link that was escaped once too often has `&amp;` before it.
    pub fn is_in(self, tracking: &NameList) -> bool {
        let name = self.0.split('=').next().unwrap_or_default().trim_start_matches("amp;");
        if name.bytes().any(|byte| byte.is_ascii_uppercase()) {
            return tracking.contains(name.to_ascii_lowercase().as_bytes());
        }
        tracking.contains(name.as_bytes())
    }

    pub fn tracks_by_default(self) -> bool {
        static DEFAULTS: LazyLock<NameList> = LazyLock::new(|| NameList::of(TRACKING_PARAMETERS));
        self.is_in(&DEFAULTS)
    }

    pub fn is_of_a_router(self) -> bool {
        self.is_named(&ROUTER_PARAMETERS)
    }

    pub fn asks_for_another_form(self) -> bool {
        self.is_of_a_router() || self.is_named(&FORMAT_PARAMETERS)
    }

    fn is_named(self, names: &[&str]) -> bool {
        let own = self.name();
        names.iter().any(|name| name.eq_ignore_ascii_case(&own))
    }
}
