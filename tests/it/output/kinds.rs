//! A catalogue with one output type of every kind, for property tests that must hold for all types.
//! Doc comments on these types go into their schemas, whose fingerprints are pinned.

mod wire_forms;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::fmt::Debug;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::num::{NonZeroI8, NonZeroU32, Wrapping};
use std::sync::Arc;
use std::time::Duration;

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use structout_runtime::{LlmOutput, Violation, llm_output};

/// The traits that property tests need of a type in the catalogue.
pub trait Kind: LlmOutput + Serialize + Debug + PartialEq + Send + Sync {}

impl<T: LlmOutput + Serialize + Debug + PartialEq + Send + Sync> Kind for T {}

/// Expands to an array of each kind's name and the instance of `fn function<T: Kind>()` for it.
macro_rules! every_kind {
    ($function:ident) => {
        $crate::output::kinds::every_kind!($function:
            Integers Scalars Constrained Lists Maps Tuples Pointers AnyJson Newtypes Renamed
            Defaults Conversions External Internal Adjacent Untagged Overlapping FlatStructs
            FlatEnums FlatMap Generics Tree Expression Folder Deal Network Chrono Jiff OtherCrates
            ListRoot MapRoot TupleRoot OptionRoot ChoiceRoot NumberRoot TextRoot)
    };
    ($function:ident: $($kind:ident)*) => {
        [$((stringify!($kind), $function::<$crate::output::kinds::$kind> as fn() -> _)),*]
    };
}
pub(crate) use every_kind;

/// Runs a property for every kind, and then names the kinds for which it failed, so that one
/// failure hides no other.
pub fn assert_holds_for_every_kind(properties: &[(&str, fn())]) {
    let failed = properties
        .iter()
        .filter(|(_, property)| std::panic::catch_unwind(*property).is_err());
    let failed: Vec<_> = failed.map(|(kind, _)| kind).collect();

    assert!(failed.is_empty(), "the property fails for {failed:?}");
}

/// Declares each item as an output type, with the derives that `Kind` needs.
macro_rules! output_types {
    ($($item:item)*) => {$(
        #[structout_runtime::llm_output]
        #[derive(Clone, Debug, PartialEq)]
        $item
    )*};
}

// These roots are not objects, so strict mode wraps them in one.
pub type ListRoot = Vec<Part>;
pub type MapRoot = BTreeMap<String, u8>;
pub type TupleRoot = (u8, String);
pub type OptionRoot = Option<Part>;
pub type ChoiceRoot = Channel;
pub type NumberRoot = i64;
pub type TextRoot = String;

#[llm_output]
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "snake_case")]
pub enum Channel {
    /// On paper.
    Mail,
    #[serde(alias = "call")]
    Phone,
    LiveChat,
}

output_types! {
    /// A spare part.
    pub struct Part { sku: String, #[llm(range(min = 1, max = 99))] units: u8 }

    pub struct Integers {
        byte: u8, short: i16, units: u32, delta: i64, serial: u64, size: usize, wide: u128,
        positive: NonZeroU32, signed: NonZeroI8,
    }

    pub struct Scalars {
        flag: bool, single: f32, double: f64, letter: char, text: String, nothing: (),
    }

    #[llm(rule = is_ordered)]
    pub struct Constrained {
        #[llm(range(exclusive_min = 0.0, max = 1.0))] share: f64,
        #[llm(range(min = -5, exclusive_max = 5))] low: i8,
        #[llm(one_of(0, 15, 30))] high: i8,
        #[llm(length(min = 1, max = 8))] title: String,
        #[llm(one_of("low", "high"))] urgency: Option<String>,
        #[llm(pattern = r"^[A-C]-\d{2,4}$")] order: String,
        #[llm(email)] email: String,
        #[llm(url(hosts("example.com")))] link: String,
        #[llm(unique, length(min = 1, max = 3), each(length(max = 4)))] tags: Vec<String>,
        #[llm(unsent(range(max = 9)))] digit: u8,
    }

    pub struct Lists {
        parts: Vec<Part>, grid: VecDeque<Vec<Option<bool>>>, triple: [u8; 3],
        channels: BTreeSet<Channel>, names: HashSet<String>,
    }

    pub struct Maps {
        votes: HashMap<String, u32>, by_id: BTreeMap<i16, Part>,
        by_channel: BTreeMap<Channel, Vec<u8>>,
    }

    pub struct Tuples { at: (f64, f64), nested: (String, (u8, Option<Channel>)), named: Pair }
    pub struct Pair(i8, String);

    pub struct Pointers {
        boxed: Box<Part>, shared: Arc<str>, slice: Box<[u8]>, borrowed: Cow<'static, str>,
    }

    pub struct AnyJson { payload: serde_json::Value }

    pub struct Newtypes { sku: Sku, cents: Option<Cents>, marker: Marker }
    pub struct Sku(#[llm(length(min = 2))] String);
    #[serde(transparent)]
    pub struct Cents { amount: u32 }
    pub struct Marker;

    #[serde(rename_all = "camelCase", deny_unknown_fields)]
    pub struct Renamed {
        r#type: Channel,
        #[serde(alias = "qty")] unit_count: u8,
        #[serde(rename = "größe/cm")] size: u8,
    }

    pub struct Defaults {
        #[serde(default = "default_retries")] retries: u8,
        #[serde(default)] tags: Vec<String>,
        #[serde(skip_serializing_if = "Option::is_none")] note: Option<String>,
        #[serde(skip)] cached: Duration,
    }

    // The fields of `Conversions` have one type in Rust and another on the wire.
    pub struct Conversions {
        even: Even,
        label: Label,
        #[llm(wire = u32)] #[serde(with = "seconds")] wait: Duration,
        #[llm(wire = u8)] counter: Wrapping<u8>,
    }
    #[serde(try_from = "u8", into = "u8")]
    pub struct Even(u8);
    #[serde(from = "String", into = "String")]
    pub struct Label(Vec<char>);

    // The next four enums are serde's four representations: externally tagged, internally tagged,
    // adjacently tagged and untagged.
    pub enum External { Nothing, Code(u16), Move(i8, i8), Found { part: Part } }

    #[serde(tag = "kind")]
    pub enum Internal {
        /// Money back.
        Refund { cents: u64 },
        Replace(Part),
        Restock { by_shelf: BTreeMap<u32, u8> },
        Nothing,
    }

    #[serde(tag = "kind", content = "data", rename_all = "kebab-case")]
    pub enum Adjacent { NoData, Code(u16), Move(i8, i8), Found { part: Part } }

    #[serde(untagged)]
    pub enum Untagged {
        Flag(bool), Count(i64), Text(String), Bytes(Vec<u8>), Point { x: i8, y: i8 }, Nothing,
    }

    /// serde alone would read each later variant as the one before it.
    #[serde(untagged)]
    pub enum Overlapping {
        Pay { #[llm(range(max = 100))] amount: u32, channel: Channel },
        Quote { amount: u32, #[llm(one_of("mail", "fax"))] channel: String, note: String },
        Found { ids: Vec<u32> },
        Failed { ids: Vec<String>, error: String },
    }

    pub struct FlatStructs {
        id: u8, #[serde(flatten)] part: Part, #[serde(flatten)] depot: Option<Depot>,
    }
    pub struct Depot { city: String, by_shelf: BTreeMap<u32, bool> }

    pub struct FlatEnums {
        id: u8, #[serde(flatten)] remedy: Internal, #[serde(flatten)] payment: Payment,
    }
    pub enum Payment { Card { last_digits: u16 }, Voucher(String) }

    pub struct FlatMap { id: u8, #[serde(flatten)] extra: BTreeMap<String, u8> }

    pub struct Generics { parts: Page<Part>, numbers: Page<u8>, pages: Page<Page<bool>> }
    pub struct Page<T> { rows: Vec<T>, next: Option<u32> }

    // `Tree` recurses through a list, `Expression` through a box, and `Folder` through `File`.
    pub struct Tree { name: String, children: Vec<Tree> }

    pub enum Expression {
        Number(i32), Negate(Box<Expression>), Add(Box<Expression>, Box<Expression>),
    }

    pub struct Folder { files: Vec<File> }
    pub struct File { name: String, archive: Option<Folder> }

    // The two fields of `Deal` have different types with the same name.
    pub struct Deal { buyer: buyer::Party, seller: seller::Party }

    pub struct Network { four: Ipv4Addr, six: Ipv6Addr, either: IpAddr }

    pub struct Chrono {
        utc: chrono::DateTime<chrono::Utc>, offset: chrono::DateTime<chrono::FixedOffset>,
        date: chrono::NaiveDate, time: chrono::NaiveTime, local: chrono::NaiveDateTime,
    }

    pub struct Jiff {
        instant: jiff::Timestamp, zoned: jiff::ZonedDateTime, duration: jiff::SignedDuration,
        date: jiff::civil::Date, time: jiff::civil::Time, local: jiff::civil::DateTime,
    }

    pub struct OtherCrates {
        id: uuid::Uuid, link: url::Url, price: rust_decimal::Decimal,
        ranked: IndexMap<String, u8>, seen: IndexSet<u8>,
    }
}

mod buyer {
    output_types! { pub struct Party { email: String, parent: Option<Box<Party>> } }
}

mod seller {
    output_types! { pub struct Party { vat_id: u64, parent: Option<Box<Party>> } }
}

fn is_ordered(value: &Constrained) -> Result<(), Violation> {
    if value.low <= value.high {
        Ok(())
    } else {
        Err(Violation::new("is above `high`").at("low"))
    }
}

fn default_retries() -> u8 {
    3
}

impl TryFrom<u8> for Even {
    type Error = String;

    fn try_from(number: u8) -> Result<Self, String> {
        if number.is_multiple_of(2) {
            Ok(Self(number))
        } else {
            Err(format!("{number} is odd"))
        }
    }
}

impl From<Even> for u8 {
    fn from(even: Even) -> Self {
        even.0
    }
}

impl From<String> for Label {
    fn from(text: String) -> Self {
        Self(text.chars().collect())
    }
}

impl From<Label> for String {
    fn from(label: Label) -> Self {
        label.0.into_iter().collect()
    }
}

/// Serializes a `Duration` as whole seconds, for `#[serde(with)]`.
mod seconds {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(wait: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64(wait.as_secs())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        u32::deserialize(deserializer).map(|seconds| Duration::from_secs(seconds.into()))
    }
}
