//! The pages of an imaginary shop, and a keyword search over them.

const MAX_RESULTS: usize = 2;

/// A product or help page of the shop.
pub struct Page {
    pub title: &'static str,
    pub url: &'static str,
    pub text: &'static str,
    /// The lower-case words by which a search finds the page.
    keywords: &'static [&'static str],
}

pub static GRINDER: Page = Page {
    title: "Macina grinder",
    url: "https://shop.example.com/macina",
    text: "The Macina costs $89. It has 30 grind settings and holds 250 g of beans.",
    keywords: &["macina", "grinder", "磨豆机"],
};

pub static DESCALING: Page = Page {
    title: "Descaling",
    url: "https://help.example.com/descaling",
    text: "Descale every 3 months with citric acid. Do not use vinegar.",
    keywords: &[
        "descale",
        "descaling",
        "limescale",
        "vinegar",
        "除垢",
        "水垢",
    ],
};

/// All pages. Two have names of their own, because the prompt's examples use them.
static PAGES: [&Page; 8] = [
    &Page {
        title: "Aria espresso machine",
        url: "https://shop.example.com/aria",
        text: "The Aria costs $349. It has a 1.8 litre tank, a 15 bar pump and a steam wand. It \
            uses 1350 W.",
        keywords: &["aria", "espresso", "意式"],
    },
    &Page {
        title: "Brio bean-to-cup machine",
        url: "https://shop.example.com/brio",
        text: "The Brio costs $699. It has a 2.2 litre tank, a built-in grinder and a milk \
            frother. It weighs 9 kg.",
        keywords: &["brio", "bean-to-cup", "automatic", "全自动"],
    },
    &Page {
        title: "Piccolo capsule machine",
        url: "https://shop.example.com/piccolo",
        text: "The Piccolo costs $119. It has a 0.7 litre tank, is 12 cm wide and heats up in 25 \
            seconds.",
        keywords: &["piccolo", "capsule", "pod", "胶囊"],
    },
    &GRINDER,
    &Page {
        title: "Warranty and repairs",
        url: "https://help.example.com/warranty",
        text: "Every machine has a 2 year warranty. Repairs under warranty are free and take 10 \
            working days.",
        keywords: &["warranty", "guarantee", "repair", "broken", "保修", "维修"],
    },
    &Page {
        title: "Returns",
        url: "https://help.example.com/returns",
        text: "Return any product within 30 days for a full refund. We pay the return postage.",
        keywords: &["return", "refund", "退货", "退款"],
    },
    &Page {
        title: "Delivery",
        url: "https://help.example.com/delivery",
        text: "Delivery is free and takes 2 to 4 working days.",
        keywords: &[
            "delivery", "deliver", "shipping", "ship", "arrive", "配送", "送货", "运费",
        ],
    },
    &DESCALING,
];

/// Returns the pages whose keywords occur most in `query`, best first.
pub fn search(query: &str) -> Vec<&'static Page> {
    let query = query.to_lowercase();
    let score = |page: &Page| {
        page.keywords
            .iter()
            .filter(|keyword| mentions(&query, keyword))
            .count()
    };

    let mut found: Vec<&Page> = PAGES.into_iter().filter(|page| score(page) > 0).collect();
    found.sort_by_key(|page| std::cmp::Reverse(score(page)));
    found.truncate(MAX_RESULTS);
    found
}

/// Returns true if `query` has `keyword`. An English keyword has to start a word ("aria" is not in
/// "variant"). Chinese has no spaces to go by.
fn mentions(query: &str, keyword: &str) -> bool {
    let starts_word = |at: usize| !query[..at].ends_with(|c: char| c.is_ascii_alphabetic());
    query
        .match_indices(keyword)
        .any(|(at, _)| !keyword.is_ascii() || starts_word(at))
}
