//! Base URLs that come from the environment: a cloud's, or that of a gateway in a provider's place.

use super::{Provider, split, variable};

/// Each entry has a provider, the variable in which its own SDK looks for a base URL, and the path
/// that the SDK adds to that URL.
const GATEWAYS: [(&str, &str, &str); 4] = [
    ("openai", "OPENAI_BASE_URL", ""),
    ("anthropic", "ANTHROPIC_BASE_URL", "/v1"),
    ("gemini", "GOOGLE_GEMINI_BASE_URL", "/v1beta"),
    ("groq", "GROQ_BASE_URL", "/openai/v1"),
];

/// Returns the service behind a provider's name. OpenAI has a spec for each of its two formats, and
/// they share an address and a key.
fn service(provider: &str) -> &str {
    provider.trim_end_matches("-chat")
}

/// Returns the base URL of a gateway that the environment puts in a provider's place, if any. The
/// provider's key variable then holds the key for that gateway.
pub(super) fn gateway(provider: &str) -> Option<String> {
    // `STRUCTOUT_BASE_URL` belongs only to the provider of the model that the environment names.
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

/// Returns the value of the first variable that is set, for use in a host or a path. A value with
/// a character such as `/` or `@` gives `None`, since it could point the URL at another server.
fn url_component(variables: &[&str], also_allowed: &[char]) -> Option<String> {
    let value = variables.iter().find_map(|name| variable(name))?;
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '-' || also_allowed.contains(&c);
    Some(value.trim().to_owned()).filter(|value| value.chars().all(is_plain))
}

/// Sets the base URL from the endpoint of an Azure OpenAI resource.
pub(super) fn azure(spec: &mut Provider) {
    spec.needs_key = true;
    spec.quirks.address_variable = Some("AZURE_OPENAI_ENDPOINT");
    if let Some(endpoint) = variable("AZURE_OPENAI_ENDPOINT") {
        let endpoint = endpoint.trim().trim_end_matches('/');
        let resource = endpoint
            .strip_suffix("/openai/v1")
            .or(endpoint.strip_suffix("/openai"));
        spec.base_url = format!("{}/openai/v1", resource.unwrap_or(endpoint));
    }
}

/// Sets the base URL of a publisher's models on Vertex AI, from the project and the location.
pub(super) fn vertex(spec: &mut Provider, version: &str, publisher: &str) {
    spec.needs_key = true;
    spec.key_header = "authorization".into();
    spec.quirks.address_variable =
        Some("GOOGLE_CLOUD_PROJECT, with GOOGLE_CLOUD_LOCATION unless that is `global`");

    // An unusable location does not fall back to `global`, since it says where the data may go.
    let location = match variable("GOOGLE_CLOUD_LOCATION") {
        Some(_) => url_component(&["GOOGLE_CLOUD_LOCATION"], &[]),
        None => Some("global".to_owned()),
    };
    // A domain-scoped project has an id such as `example.com:shop`.
    let project = url_component(&["GOOGLE_CLOUD_PROJECT"], &['.', ':']);
    let (Some(project), Some(location)) = (project, location) else {
        return;
    };

    let host = match location.as_str() {
        "global" => "aiplatform.googleapis.com".to_owned(),
        "us" | "eu" => format!("aiplatform.{location}.rep.googleapis.com"),
        _ => format!("{location}-aiplatform.googleapis.com"),
    };
    spec.base_url = format!(
        "https://{host}/{version}/projects/{project}/locations/{location}/publishers/{publisher}"
    );
}

/// Sets Bedrock's base URL from the AWS region.
pub(super) fn bedrock(spec: &mut Provider) {
    spec.needs_key = true;
    spec.quirks.address_variable = Some("AWS_REGION");
    if let Some(region) = url_component(&["AWS_REGION", "AWS_DEFAULT_REGION"], &[]) {
        spec.base_url = format!("https://bedrock-mantle.{region}.api.aws/v1");
    }
}
