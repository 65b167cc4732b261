//! What each of a visitor's cookies means for the store.

use std::sync::LazyLock;

use names::NameList;

/// Set for analytics, advertising, consent, bot checks and load balancing. No origin renders a page from them.
const IGNORED: &str = "
    _ga _ga_* _gid _gat _gat_* _gac_* _gcl_* __utm* _dc_gtm_* __gads __gpi __gsas __eoi FPID FPLC FPAU FPGSID FCCDCF FCNEC
    AMP_* amp_* _fbp _fbc _hj* _pk_* mtm_* _clck _clsk _uet* __hstc __hssc __hssrc __hs_* hubspotutk messagesUtk ajs_* mp_0* mp_1* mp_2* mp_3* mp_4* mp_5* mp_6* mp_7* mp_8* mp_9*
    ai_user ai_session rl_anonymous_id rl_page_init_* _omappv* g_state wp_consent_* uc_settings cookie_consent ph_phc_*
    _chartbeat* _cb _cb_* _v__chartbeat* _t_tests _parsely_* _sp_* AMCV_* AMCVS_* kndctr_* s_cc s_sq s_fid s_vi
    s_ecid s_nr* s_ppv* utag_* _ym_* _hp2_* _vwo* _vis_opt_* optimizelyEndUserId __qca _cs_* _ce.* cebs* _dd_s
    fs_uid fs_lua _lr_* tk_ai tk_qs tk_or tk_lr tk_r3d sbjs_* nmstat _scor_uid _pcid _pctx _pprv pa_privacy
    _ttp _tt_* ttcsid* _scid* _sctr _pin_unauth _epik _derived_epik _rdt_* _twpid li_fat_id ln_or _mkto_trk
    __kla_id cto_* _pubcid* _sharedid* _sharedID* _pbjs_* pbjs-* panoramaId* _cc_id _lc2_* _li_* permutive-*
    trc_cookie_storage outbrain_cid_fetch __adroll* __ar_v4 _au_* intercom-id-* intercom-device-id-* __zlcmid
    __stripe_mid __stripe_sid _grecaptcha
    OptanonConsent OptanonAlertBoxClosed OTAdditionalConsentString OTGPPConsent OneTrustWPCCPAGoogleOptOut
    eupubconsent* euconsent* addtl_consent usprivacy gpp __gpp* CookieConsent* CookieScriptConsent
    CookieInformationConsent CookieControl cookieconsent_* cookieyes-* cookielawinfo-* CookieLawInfoConsent
    viewed_cookie_policy cookie_notice_accepted cmplz_* borlabs-cookie moove_gdpr_popup didomi_* _iub_* axeptio_*
    consentUUID consentDate ccpaUUID usnatUUID __cmp* notice_behavior notice_preferences notice_gdpr_prefs cmapi_*
    TAconsentID osano_consentmanager* klaro tarteaucitron cc_cookie _tracking_consent
    AWSALB* AWSELB* GCLB GCILB ARRAffinity* ApplicationGatewayAffinity* ASLBSA* BIGipServer* NSC_* SERVERID ROUTEID
    INGRESSCOOKIE DO-LB heroku-session-affinity __cflb __cf_bm __cfduid __cfruid _cfuvid cf_clearance aws-waf-token
    ak_bmsc bm_sv bm_sz bm_mi _abck AKA_A2 incap_ses_* visid_incap_* nlbi_* datadome _px3 _pxvid _pxhd pxcts
    wordpress_test_cookie wp-settings-* wp_lang";

/// Next.js draft mode, and WordPress and Drupal sessions. Their origins do not vary on `Cookie`.
const BYPASSING: &str = "
    __prerender_bypass __next_preview_data wordpress_logged_in_* wordpress_sec_* wp-postpass_* comment_author_*
    SESS* SSESS*";

/// They choose a language, a currency or a customer group, on platforms that send no `Vary`.
const CHOOSING: &str = "
    X-Magento-Vary store sw-cache-hash sw-currency NEXT_LOCALE i18n_redirected i18next PARAGLIDE_LOCALE
    django_language pll_language wp-wpml_current_language _icl_current_language qtrans_front_language
    wcml_client_currency wmc_current_currency aelia_cs_selected_currency yay_currency_widget";

/// These only label what a session chose, so without the session they bring another group's page.
const LABELLING_A_SESSION: [&[u8]; 2] = [b"X-Magento-Vary", b"sw-cache-hash"];

/// Ordered by how far a cookie keeps its visitor from the store.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum CookieRole {
    /// It is left out of a shared fetch.
    #[default]
    Ignored,
    /// It is part of the key, and reaches a shared fetch.
    Chooses,
    /// The site said that only others matter. A page that is not shared may still need it.
    Unlisted,
    Counts,
    Bypasses,
}

#[derive(Debug, Clone, PartialEq)]
pub struct CookieRules {
    ignored: NameList,
    /// `None`: all the others count.
    counted: Option<NameList>,
    choosing: NameList,
    bypassing: NameList,
}

/// A site's lists, as they are written.
#[derive(Default)]
pub struct CookieLists {
    pub ignore: Option<Vec<String>>,
    pub only: Option<Vec<String>>,
    pub vary: Vec<String>,
    pub bypass: Vec<String>,
}

impl CookieRules {
    pub fn new(CookieLists { mut ignore, mut only, vary, bypass }: CookieLists) -> Self {
        // To ignore every cookie is to say that none matters.
        if ignore.take_if(|names| names.iter().any(|name| name == "*")).is_some() {
            only.get_or_insert_default();
        }
        Self {
            ignored: ignore.map_or_else(|| NameList::of(IGNORED), |names| NameList::new(names, IGNORED)),
            counted: only.map(|names| NameList::new(names, "")),
            choosing: NameList::new(vary, ""),
            // Added to the defaults: naming one's own session cookie must not expose draft mode.
            bypassing: NameList::adding(bypass, BYPASSING),
        }
    }

    pub(crate) fn role(&self, name: &[u8]) -> CookieRole {
        static PLATFORMS: LazyLock<NameList> = LazyLock::new(|| NameList::of(CHOOSING));
        if self.bypassing.contains(name) {
            CookieRole::Bypasses
        } else if self.choosing.contains(name) {
            CookieRole::Chooses
        } else if self.counted.as_ref().is_some_and(|counted| counted.contains(name)) {
            CookieRole::Counts
        } else if self.ignored.contains(name) {
            CookieRole::Ignored
        } else if PLATFORMS.contains(name) {
            CookieRole::Chooses
        } else if self.counted.is_some() {
            CookieRole::Unlisted
        } else {
            CookieRole::Counts
        }
    }

    /// The config line after which a cookie no longer counts. `None` if the site itself said that it does.
    pub(crate) fn line_to_ignore(&self, name: &str) -> Option<String> {
        self.counted.is_none().then(|| self.ignored.line_with("ignore_cookies", name))
    }
}

pub(crate) fn labels_a_session(name: &[u8]) -> bool {
    LABELLING_A_SESSION.contains(&name)
}
