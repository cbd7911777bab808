//! The requests of the review page. `page/api.js` has the types of their answers.

use std::error::Error;
use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Path, Query, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use structout_runtime::DocumentReader;

use crate::job::decisions::Action;
use crate::job::draft::Checker;
use crate::job::fields::Kind;
use crate::job::listing::Filter;
use crate::job::records::Record;
use crate::job::{Job, Status};

const MAX_BODY_BYTES: usize = 16 << 20;

pub(super) struct Review {
    pub(super) job: Job,
    pub(super) reviewer: String,
    pub(super) reader: DocumentReader,
}

type Shared = State<Arc<Review>>;
type Answer = Result<Response, Box<dyn Error>>;

#[derive(Deserialize)]
struct QueueQuery {
    filter: Filter,
    search: String,
    count: u32,
}

#[derive(Deserialize)]
struct Selection {
    kind: Kind,
    /// The ranges of the text, in characters.
    ranges: Vec<[usize; 2]>,
}

#[derive(Deserialize)]
struct Decision {
    /// The revision of the record that the person has seen.
    revision: i64,
    #[serde(flatten)]
    verdict: Verdict,
}

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
enum Verdict {
    Confirm {
        draft: Value,
        /// True if the person has found that the document itself breaks a rule.
        #[serde(default)]
        despite_rules: bool,
    },
    Reject,
    Undo,
}

pub(super) fn routes(review: Arc<Review>) -> Router {
    Router::new()
        .route("/job", get(|state: Shared| answer(state, Review::about)))
        .route(
            "/queue",
            get(|state: Shared, Query(query)| answer(state, |review| review.queue(query))),
        )
        .route(
            "/sample",
            post(|state: Shared, Json(count)| {
                answer(state, move |review| ok(review.job.draw_sample(count)?))
            }),
        )
        .route(
            "/check",
            post(|state: Shared, Json(draft)| {
                answer(state, |review| ok(review.checker()?.check_draft(draft)))
            }),
        )
        .route(
            "/records/{id}",
            get(|state: Shared, Path(id)| answer(state, move |review| ok(review.record(id)?))),
        )
        .route(
            "/records/{id}/decision",
            post(|state: Shared, Path(id), Json(decision)| {
                answer(state, move |review| review.decide(id, decision))
            }),
        )
        .route(
            "/records/{id}/selection",
            post(|state: Shared, Path(id), Json(selection)| {
                answer(state, move |review| review.read(id, selection))
            }),
        )
        .route(
            "/records/{id}/pages/{page}/words",
            get(|state: Shared, Path((id, page))| {
                answer(state, move |review| ok(review.job.words(id, page)?))
            }),
        )
        .route(
            "/records/{id}/pages/{page}/image",
            get(|state: Shared, Path((id, page))| {
                answer(state, move |review| review.image(id, page))
            }),
        )
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(review)
}

/// Does a request's `work` on a thread that may block, as the database and the drawing of a page do.
async fn answer(
    State(review): Shared,
    work: impl FnOnce(&Review) -> Answer + Send + 'static,
) -> Response {
    let failed = |why: String| (StatusCode::INTERNAL_SERVER_ERROR, why).into_response();
    let done =
        tokio::task::spawn_blocking(move || work(&review).map_err(|error| error.to_string())).await;
    done.unwrap_or_else(|error| Err(error.to_string()))
        .unwrap_or_else(failed)
}

fn ok(body: impl serde::Serialize) -> Answer {
    Ok(Json(body).into_response())
}

impl Review {
    /// Reads the schema anew, since `extract` may have changed its rules.
    fn checker(&self) -> Result<Checker, Box<dyn Error>> {
        Checker::new(&self.job.form()?)
    }

    fn find(&self, id: i64) -> Result<Record, Box<dyn Error>> {
        Ok(self.job.record(id)?.ok_or("there is no such record")?)
    }

    fn about(&self) -> Answer {
        let name = self.job.folder.to_string_lossy();
        ok(json!({ "name": name, "reviewer": self.reviewer, "root": self.checker()?.root }))
    }

    fn queue(
        &self,
        QueueQuery {
            filter,
            search,
            count,
        }: QueueQuery,
    ) -> Answer {
        ok(
            json!({ "entries": self.job.entries(filter, &search, count)?, "progress": self.job.progress()? }),
        )
    }

    fn record(&self, id: i64) -> Result<Value, Box<dyn Error>> {
        let record = self.find(id)?;
        let checker = self.checker()?;
        let line = record.checked_line();
        let extracted = checker.draft_of(line.any_value().cloned().unwrap_or_default());
        let draft = match &record.decision {
            Some(decision) if record.status == Status::Confirmed => {
                checker.draft_of(decision.value.clone())
            }
            _ => extracted.clone(),
        };

        Ok(json!({
            "id": id,
            "hash": record.hash,
            "names": self.job.names_of(id)?,
            "status": record.status,
            "revision": record.revision,
            "decision": record.decision.map(|decision| json!({ "reviewer": decision.reviewer, "at": decision.at })),
            "reasons": line.reasons(),
            "notes": line.notes,
            "extracted": extracted,
            "draft": draft,
            "evidence": line.evidence,
            "confidence": line.confidence,
            "text": self.job.input_of(id)?.input,
            "pages": self.job.pages(id)?,
        }))
    }

    /// Saves a decision, and answers with the record as it is then.
    fn decide(&self, id: i64, Decision { revision, verdict }: Decision) -> Answer {
        let action = match verdict {
            Verdict::Reject => Action::Reject,
            Verdict::Undo => Action::Undo,
            Verdict::Confirm {
                draft,
                despite_rules,
            } => {
                let mut checked = self.checker()?.check_draft(draft);
                let keeps_rules = despite_rules || checked.broken_rules.is_empty();
                let Some(value) = checked.value.take().filter(|_| keeps_rules) else {
                    return Ok((StatusCode::UNPROCESSABLE_ENTITY, Json(checked)).into_response());
                };
                let is_correction = self.find(id)?.line.any_value() != Some(&value);
                Action::Confirm {
                    value,
                    is_correction,
                }
            }
        };

        let is_saved = self.job.decide(id, revision, action, &self.reviewer)?;
        let status = if is_saved {
            StatusCode::OK
        } else {
            StatusCode::CONFLICT
        };
        Ok((status, Json(self.record(id)?)).into_response())
    }

    fn read(&self, id: i64, Selection { kind, ranges }: Selection) -> Answer {
        let text = self.job.input_of(id)?.input;
        let offsets: Vec<_> = text.char_indices().map(|(offset, _)| offset).collect();
        let byte = |char_index: usize| offsets.get(char_index).copied().unwrap_or(text.len());
        let ranges: Vec<_> = ranges
            .iter()
            .map(|[start, end]| byte(*start)..byte(*end))
            .collect();

        ok(match self.checker()?.read_selection(kind, &text, &ranges) {
            Ok(text) => json!({ "text": text }),
            Err(problem) => json!({ "problem": problem }),
        })
    }

    fn image(&self, id: i64, position: usize) -> Answer {
        let pages = self.job.pages(id)?;
        let page = pages.get(position).ok_or("there is no such page")?;
        let file = std::fs::read(self.job.file_path(&page.file))?;
        let jpeg = self.reader.draw(file, page.index as usize, page.size)?;
        Ok(([(CONTENT_TYPE, "image/jpeg")], jpeg).into_response())
    }
}
