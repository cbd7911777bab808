//! The addresses that come from the environment: a cloud's, or that of a gateway in a provider's place.

use super::{Provider, split, variable};

/// A provider, the variable in which its own SDK looks for a base URL, and the path that the SDK adds to that.
const GATEWAYS: [(&str, &str, &str); 4] = [
    ("openai", "OPENAI_BASE_URL", ""),
    ("anthropic", "ANTHROPIC_BASE_URL", "/v1"),
    ("gemini", "GOOGLE_GEMINI_BASE_URL", "/v1beta"),
    ("groq", "GROQ_BASE_URL", "/openai/v1"),
];

/// OpenAI has a row for each of its two formats, and they share an address and a key.
fn service(provider: &str) -> &str {
    provider.trim_end_matches("-chat")
}

/// Returns the base URL that the environment gives a provider. The key in its variable is then meant for that address.
pub(super) fn gateway(provider: &str) -> Option<String> {
    let model = variable("STRUCTOUT_MODEL");
    let model = model
        .or_else(|| Some(format!("openai:{}", variable("OPENAI_MODEL")?)))
        .unwrap_or_default();
    if split(&model).is_ok_and(|(named, _)| service(named) == service(provider))
        && let Some(url) = variable("STRUCTOUT_BASE_URL")
    {
        return Some(url);
    }

    let (_, name, path) = GATEWAYS
        .into_iter()
        .find(|gateway| gateway.0 == service(provider))?;
    let url = variable(name)?;
    let url = url.trim().trim_end_matches('/');
    Some([url.strip_suffix(path).unwrap_or(url), path].concat())
}

/// A variable's value, if it can be a part of a host or path without changing the rest.
fn name(variables: &[&str], also: &[char]) -> Option<String> {
    let value = variables.iter().find_map(|name| variable(name))?;
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '-' || also.contains(&c);
    Some(value.trim().to_owned()).filter(|value| value.chars().all(is_plain))
}

pub(super) fn azure(row: &mut Provider) {
    row.needs_key = true;
    row.quirks.address_variable = Some("AZURE_OPENAI_ENDPOINT");
    if let Some(endpoint) = variable("AZURE_OPENAI_ENDPOINT") {
        let endpoint = endpoint.trim().trim_end_matches('/');
        let resource = endpoint
            .strip_suffix("/openai/v1")
            .or(endpoint.strip_suffix("/openai"));
        row.base_url = format!("{}/openai/v1", resource.unwrap_or(endpoint));
    }
}

pub(super) fn vertex(row: &mut Provider, version: &str, publisher: &str) {
    row.needs_key = true;
    row.key_header = "authorization".into();
    row.quirks.address_variable =
        Some("GOOGLE_CLOUD_PROJECT, with GOOGLE_CLOUD_LOCATION unless that is `global`");
    // A location that is set has to hold, since it says where the data may go.
    let location = match variable("GOOGLE_CLOUD_LOCATION") {
        Some(_) => name(&["GOOGLE_CLOUD_LOCATION"], &[]),
        None => Some("global".to_owned()),
    };
    let (Some(project), Some(location)) = (name(&["GOOGLE_CLOUD_PROJECT"], &['.', ':']), location)
    else {
        return;
    };
    let host = match location.as_str() {
        "global" => "aiplatform.googleapis.com".to_owned(),
        "us" | "eu" => format!("aiplatform.{location}.rep.googleapis.com"),
        _ => format!("{location}-aiplatform.googleapis.com"),
    };
    row.base_url = format!(
        "https://{host}/{version}/projects/{project}/locations/{location}/publishers/{publisher}"
    );
}

pub(super) fn bedrock(row: &mut Provider) {
    row.needs_key = true;
    row.quirks.address_variable = Some("AWS_REGION");
    if let Some(region) = name(&["AWS_REGION", "AWS_DEFAULT_REGION"], &[]) {
        row.base_url = format!("https://bedrock-mantle.{region}.api.aws/v1");
    }
}
