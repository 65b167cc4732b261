use serde::Deserialize;

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum Locale {
    #[serde(rename = "en")]
    English,
    #[serde(rename = "de")]
    German,
}

impl Locale {
    pub const ALL: [Self; 2] = [Self::English, Self::German];

    pub fn code(self) -> &'static str {
        self.pick(["en", "de"])
    }

    pub fn pick(self, [english, german]: [&'static str; 2]) -> &'static str {
        if self == Self::English { english } else { german }
    }
}

pub struct Article {
    pub slug: &'static str,
    titles: [&'static str; 2],
    texts: [&'static str; 2],
}

impl Article {
    pub fn title(&self, locale: Locale) -> &'static str {
        locale.pick(self.titles)
    }

    pub fn text(&self, locale: Locale) -> &'static str {
        locale.pick(self.texts)
    }

    pub fn path(&self, locale: Locale) -> String {
        format!("/{}/blog/{}", locale.code(), self.slug)
    }
}

/// Newest first.
pub const ALL: [Article; 5] = [
    Article {
        slug: "published-too-early",
        titles: ["This post went out too early", "Dieser Beitrag erschien zu früh"],
        texts: [
            "It was meant for next week. Withdraw it in the console, then reload this page and the index.",
            "Er war für nächste Woche gedacht. Ziehen Sie ihn in der Konsole zurück und laden Sie neu.",
        ],
    },
    Article {
        slug: "the-lost-purge",
        titles: ["How a purge gets lost", "Wie eine Löschung verloren geht"],
        texts: [
            "A fetch begins, a purge passes, the fetch ends, and the old page is stored as new.",
            "Ein Abruf beginnt, eine Löschung geht vorbei, der Abruf endet, und die alte Seite gilt als neu.",
        ],
    },
    Article {
        slug: "tags",
        titles: ["One tag, many pages", "Ein Tag, viele Seiten"],
        texts: [
            "Both indexes carry the tag posts, so one purge takes them together.",
            "Beide Übersichten tragen das Tag posts, daher erfasst sie eine einzige Löschung.",
        ],
    },
    Article {
        slug: "stale-pages",
        titles: ["When an old page is the better one", "Wann eine alte Seite die bessere ist"],
        texts: [
            "Break the origin and open the pricing page: it keeps answering from its last good copy.",
            "Schalten Sie den Ursprung ab und öffnen Sie die Preisseite: Sie antwortet mit der letzten guten Kopie.",
        ],
    },
    Article {
        slug: "query-strings",
        titles: ["Which parameters make a page", "Welche Parameter eine Seite ausmachen"],
        texts: [
            "The pricing page depends on currency and on nothing else, so utm_source costs no render.",
            "Die Preisseite hängt nur von currency ab, daher kostet utm_source keinen neuen Aufbau.",
        ],
    },
];
