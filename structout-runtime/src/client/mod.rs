//! The client: the models that a call goes to, and the defaults, limits, cache and hooks around
//! them.

#[cfg(feature = "async-openai-0_43")]
mod async_openai;
mod builder;
pub(crate) mod defaults;

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

pub use builder::ClientBuilder;
pub use defaults::Defaults;
use structout_core::schema::SharedContract;

use crate::cache::Cache;
use crate::model::{ErrorKind, Failure, Model};
use crate::money::Prices;
use crate::provider::{ConnectionSettings, split};
use crate::run::admission::{PerMinute, RateLimiter, RateLimiters};
use crate::run::{Attempt, AuditRecord, Error, Hooks, Limits, Settings, Task};

/// The capacity of [`Inner::named`], which is emptied when it is full.
const MAX_NAMED_MODELS: usize = 64;

/// A model, the models that take over from it, and hooks. Clones share their connections.
///
/// ```
/// use structout_runtime::model::Failure;
/// use structout_runtime::testing::Scripted;
/// use structout_runtime::{Defaults, ErrorKind};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), structout_runtime::Error> {
/// // In an application, these are `Client::new("openai:gpt-5.6")?` and the like.
/// let down = Scripted::new([Err(Failure::new(ErrorKind::Unavailable, "overloaded"))]).client();
/// let backup = Scripted::texts([r#"{"value": 3}"#]).client();
///
/// let client = down.fallback(backup).defaults(Defaults::new().retries(0));
/// assert_eq!(client.extract::<u8>("How many wheels has a tricycle?").await?, 3);
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Client(Arc<Inner>);

#[derive(Clone)]
struct Inner {
    /// The fallback chain, which is never empty.
    members: Vec<Member>,
    defaults: Defaults,
    /// The default limits of the clients that were added as fallbacks. They are not applied, and
    /// are kept only for [`Client::check_fallback_budgets`].
    fallback_limits: Vec<Limits>,
    /// The kinds of error after which the next model takes over.
    falls_back_on: Vec<ErrorKind>,
    hooks: Hooks,
    prices: Prices,
    limiters: RateLimiters,
    cache: Option<Cache>,
    /// The models outside the chain that calls have named. They are kept so that later calls reuse
    /// their HTTP connections.
    named: Arc<Mutex<HashMap<String, Arc<dyn Model>>>>,
}

/// A model of the fallback chain.
#[derive(Clone)]
struct Member {
    model: Arc<dyn Model>,
    /// How the model's provider is reached, for opening another of its models that a call names. A
    /// model from [`Client::from_model`] has none.
    connection: Option<ConnectionSettings>,
}

/// Returns a predicate for the `provider:model` ids that a fallback client's hooks are told about.
/// It accepts the ids of that client's `own` members. It also accepts any other model of their
/// providers, unless an `earlier` member of the chain has the same provider.
fn served_by(
    own: &[Member],
    earlier: &[Member],
) -> impl Fn(&str) -> bool + Clone + Send + Sync + use<> {
    let provider = |member: &Member| member.model.profile().provider.clone();
    let ids: Vec<_> = own
        .iter()
        .map(|member| member.model.profile().id())
        .collect();
    let mut providers: Vec<_> = own.iter().map(provider).collect();
    providers.retain(|own| earlier.iter().all(|member| provider(member) != *own));

    move |id| {
        ids.iter().any(|own| own == id)
            || split(id).is_ok_and(|(name, _)| providers.iter().any(|own| own == name))
    }
}

/// Returns true if `limit` allows more than `other` does. `None` is no limit.
fn allows_more<T: PartialOrd>(limit: Option<T>, other: Option<T>) -> bool {
    other.is_some_and(|other| limit.is_none_or(|limit| limit > other))
}

impl Client {
    /// Makes a client for `provider:model`, with the key and any base URL from the provider's
    /// [usual variables](crate::guide::providers#addresses-and-keys).
    ///
    /// # Errors
    /// As [`ClientBuilder::build`].
    pub fn new(model: impl Into<String>) -> Result<Self, Error> {
        Self::builder(model).build()
    }

    /// Starts a client for `provider:model`.
    pub fn builder(model: impl Into<String>) -> ClientBuilder {
        ClientBuilder::new(model.into())
    }

    /// Makes a client for `STRUCTOUT_MODEL`, at `STRUCTOUT_BASE_URL` if that is set. Without
    /// `STRUCTOUT_MODEL`, the client is for `OPENAI_MODEL`: through Responses, or through Chat
    /// Completions if `STRUCTOUT_BASE_URL` or `OPENAI_BASE_URL` is set.
    ///
    /// # Errors
    /// As [`ClientBuilder::build`], and if no variable names a model.
    pub fn from_env() -> Result<Self, Error> {
        ClientBuilder::from_env()?.build()
    }

    /// Makes a client for a model of your own, or for one from [`testing`](crate::testing).
    pub fn from_model(model: impl Model) -> Self {
        Self::with_first_model(Arc::new(model), None)
    }

    fn with_first_model(model: Arc<dyn Model>, connection: Option<ConnectionSettings>) -> Self {
        Self(Arc::new(Inner {
            members: vec![Member { model, connection }],
            defaults: Defaults::new(),
            fallback_limits: Vec::new(),
            falls_back_on: vec![
                ErrorKind::Unavailable,
                ErrorKind::Timeout,
                ErrorKind::RateLimited,
            ],
            hooks: Hooks::default(),
            prices: Prices::new(),
            limiters: RateLimiters::default(),
            cache: None,
            named: Arc::default(),
        }))
    }

    /// Sets what every call starts with. A call's own settings replace these, and its instructions
    /// and tags add to them.
    pub fn defaults(mut self, defaults: Defaults) -> Self {
        Arc::make_mut(&mut self.0).defaults = defaults;
        self
    }

    /// Gives each attempt and report its cost, and lets a run or a batch have a `max_cost`.
    pub fn prices(mut self, prices: Prices) -> Self {
        Arc::make_mut(&mut self.0).prices = prices;
        self
    }

    /// Keeps accepted answers, and gives one to an equal call once it has passed that call's
    /// checks. Equal calls that are under way share one run. A call with tools is cached only if
    /// all are [cacheable](crate::Tool::cacheable).
    pub fn cache(mut self, cache: Cache) -> Self {
        Arc::make_mut(&mut self.0).cache = Some(cache);
        self
    }

    /// Spaces the requests to the first model's provider evenly, over all calls of this client and
    /// of later clones. The limit stays with that provider, also as a fallback. See the
    /// [guide](crate::guide::cost#rate-limits).
    #[doc(alias("rate_limit", "rpm"))]
    pub fn requests_per_minute(self, requests: u32) -> Self {
        self.change_rate_limit(|limit| limit.requests = Some(requests))
    }

    /// Limits the first model's provider to this many tokens a minute, input and output together.
    /// The limit is shared as that of [`Client::requests_per_minute`] is.
    #[doc(alias("rate_limit", "tpm"))]
    pub fn tokens_per_minute(self, tokens: u64) -> Self {
        self.change_rate_limit(|limit| limit.tokens = Some(tokens))
    }

    /// Gives the first model's provider a new rate limiter, with `change` applied to its limits.
    fn change_rate_limit(mut self, change: impl FnOnce(&mut PerMinute)) -> Self {
        let provider = self.model().profile().provider.clone();
        let limiters = Arc::make_mut(&mut Arc::make_mut(&mut self.0).limiters);
        let mut limit = limiters
            .get(&provider)
            .map(|limiter| limiter.limit)
            .unwrap_or_default();
        change(&mut limit);
        limiters.insert(provider, Arc::new(RateLimiter::new(limit)));
        self
    }

    /// Adds `next`'s models, which take over in order when one is still unavailable, slow or
    /// rate-limited after its retries. This client's defaults, prices, cache and hooks cover them.
    ///
    /// `next` keeps its rate limits, and its hooks are notified of its own models. One budget
    /// covers a whole run, so a call is a `Config` error if `next` has a lower `max_cost`,
    /// `max_total_tokens` or `max_requests` than the call.
    #[doc(alias = "failover")]
    pub fn fallback(mut self, next: Self) -> Self {
        let inner = Arc::make_mut(&mut self.0);
        inner
            .hooks
            .add_fallback(&next.0.hooks, served_by(&next.0.members, &inner.members));
        inner.members.extend(next.0.members.iter().cloned());
        inner.fallback_limits.push(next.0.defaults.limits);
        inner.fallback_limits.extend(&next.0.fallback_limits);

        for (provider, limiter) in next.0.limiters.iter() {
            Arc::make_mut(&mut inner.limiters)
                .entry(provider.clone())
                .or_insert_with(|| limiter.clone());
        }
        // A model that is opened with the new members' keys must not be shared with earlier clones.
        inner.named = Arc::default();
        self
    }

    /// Lets the next model take over after these kinds too, such as `Invalid`, or `NeedsReview` for
    /// an answer below a [threshold](crate::Extract::review_below). No model takes over after a
    /// denied tool call, a failed check, a pause, a rule's request for review or the end of the
    /// budget.
    pub fn fallback_on(mut self, kinds: impl IntoIterator<Item = ErrorKind>) -> Self {
        Arc::make_mut(&mut self.0).falls_back_on.extend(kinds);
        self
    }

    /// Calls `hook` as soon as each attempt's outcome is known. The attempt holds the raw reply.
    #[doc(alias("hook", "callback"))]
    pub fn on_attempt(mut self, hook: impl Fn(&Attempt) + Send + Sync + 'static) -> Self {
        Arc::make_mut(&mut self.0)
            .hooks
            .on_attempt
            .push(Arc::new(hook));
        self
    }

    /// Calls `hook` when each run ends, in a value or an error, and when one that has begun a write
    /// is dropped.
    pub fn on_audit(mut self, hook: impl Fn(&AuditRecord) + Send + Sync + 'static) -> Self {
        Arc::make_mut(&mut self.0)
            .hooks
            .on_audit
            .push(Arc::new(move |record, _| hook(record)));
        self
    }

    /// Returns the first model, to wrap in a [`Model`] of your own.
    pub fn model(&self) -> Arc<dyn Model> {
        self.0.members[0].model.clone()
    }

    /// Replaces each model of the fallback chain, and keeps all else. A model that a call names then
    /// comes from [`Model::sibling`].
    #[doc(hidden)]
    pub fn map_models(mut self, mut map: impl FnMut(Arc<dyn Model>) -> Arc<dyn Model>) -> Self {
        let inner = Arc::make_mut(&mut self.0);
        for member in &mut inner.members {
            member.model = map(member.model.clone());
            member.connection = None;
        }
        inner.named = Arc::default();
        self
    }

    /// Returns the models of one run. Those that its settings name come first.
    pub(crate) fn fallback_chain(
        &self,
        settings: &Settings,
    ) -> Result<Vec<Arc<dyn Model>>, Failure> {
        let mut models: Vec<_> = self
            .0
            .members
            .iter()
            .map(|member| member.model.clone())
            .collect();

        if let Some(id) = &settings.model {
            match models.iter().position(|model| model.profile().id() == *id) {
                Some(at) => models[..=at].rotate_right(1),
                None => models[0] = self.open_named(id)?,
            }
        }

        for id in settings.fallback_models.iter().rev() {
            if models[0].profile().id() != *id {
                models.retain(|model| model.profile().id() != *id);
                models.insert(1, self.model_by_id(id)?);
            }
        }
        Ok(models)
    }

    /// Returns the model that a call which names `id` is sent to.
    pub(crate) fn model_by_id(&self, id: &str) -> Result<Arc<dyn Model>, Failure> {
        self.models_with_id(id)
            .next()
            .cloned()
            .map_or_else(|| self.open_named(id), Ok)
    }

    /// Returns the members with this id. There are several if a client has one model at several
    /// addresses, and a provider's batch has to tell those apart.
    pub(crate) fn models_with_id(&self, id: &str) -> impl Iterator<Item = &Arc<dyn Model>> {
        self.0
            .members
            .iter()
            .map(|member| &member.model)
            .filter(move |model| model.profile().id() == id)
    }

    /// Opens a model that is not a member, with the connection of a member on the same provider if
    /// there is one.
    fn open_named(&self, id: &str) -> Result<Arc<dyn Model>, Failure> {
        let mut named = self.0.named.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(model) = named.get(id) {
            return Ok(model.clone());
        }

        let (provider, _) = split(id)?;
        let members = &self.0.members;
        let sibling = members
            .iter()
            .find(|member| member.model.profile().provider == provider);
        let member = sibling.unwrap_or(&members[0]);
        // Opening the provider by its name would bypass whatever the caller's own model wraps.
        let Some(connection) = &member.connection else {
            return member.model.sibling(id).unwrap_or_else(|| Err(Failure::config(format!(
                "the call or its bundle names `{id}`, but the client was made from the model `{}` \
                 and cannot reach another; give it a model of that name, first or as a fallback",
                member.model.profile().id()
            ))));
        };

        let model = if sibling.is_some() {
            connection.open(id)?
        } else {
            self.check_key_stays_with_provider(provider)?;
            connection.for_other_provider().open(id)?
        };

        if named.len() == MAX_NAMED_MODELS {
            named.clear();
        }
        named.insert(id.to_owned(), model.clone());
        Ok(model)
    }

    /// Refuses a provider that would take a gateway's key, and the input, to its own default
    /// address.
    fn check_key_stays_with_provider(&self, provider: &str) -> Result<(), Failure> {
        for Member { model, connection } in &self.0.members {
            let own = &model.profile().provider;
            if connection
                .as_ref()
                .is_some_and(|connection| connection.shares_key_with(own, provider))
            {
                return Err(Failure::config(format!(
                    "the call or its bundle names `{provider}`, which would send the key of the \
                     client's `{own}` to another address; name the model under `{own}`, or add a \
                     fallback client for it"
                )));
            }
        }
        Ok(())
    }

    /// Refuses a call that could spend more than one of the fallback clients allows.
    pub(crate) fn check_fallback_budgets(&self, call: &Limits) -> Result<(), Failure> {
        for own in &self.0.fallback_limits {
            // `max_requests` always has a value, so only one that the user has changed counts.
            let has_own_max_requests = own.requests != Limits::default().requests;
            let name = if allows_more(call.cost, own.cost) {
                "max_cost"
            } else if allows_more(call.total_tokens, own.total_tokens) {
                "max_total_tokens"
            } else if has_own_max_requests && call.requests > own.requests {
                "max_requests"
            } else {
                continue;
            };
            return Err(Failure::config(format!(
                "a fallback client has a lower `{name}` than the call, and one budget covers the \
                 whole run; set it on the first client"
            )));
        }
        Ok(())
    }

    /// Returns the data of a new run for this answer type, with this client's defaults.
    pub(crate) fn task(&self, contract: SharedContract) -> Task {
        let Defaults {
            settings,
            limits,
            tags,
        } = self.0.defaults.clone();
        Task {
            settings,
            limits,
            tags,
            ..Task::new(contract)
        }
    }

    pub(crate) fn falls_back_on(&self) -> &[ErrorKind] {
        &self.0.falls_back_on
    }

    pub(crate) fn known_prices(&self) -> &Prices {
        &self.0.prices
    }

    pub(crate) fn answer_cache(&self) -> Option<&Cache> {
        self.0.cache.as_ref()
    }

    pub(crate) fn limiters(&self) -> &RateLimiters {
        &self.0.limiters
    }

    pub(crate) fn hooks(&self) -> &Hooks {
        &self.0.hooks
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let models: Vec<_> = self
            .0
            .members
            .iter()
            .map(|member| member.model.profile().id())
            .collect();
        f.debug_struct("Client")
            .field("models", &models)
            .finish_non_exhaustive()
    }
}
