//! The addresses of the clouds, which are made from the variables that their own tools read.

use super::{Provider, variable};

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
        let resource = endpoint.strip_suffix("/openai/v1").or(endpoint.strip_suffix("/openai"));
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
    let (Some(project), Some(location)) = (name(&["GOOGLE_CLOUD_PROJECT"], &['.', ':']), location) else {
        return;
    };
    let host = match location.as_str() {
        "global" => "aiplatform.googleapis.com".to_owned(),
        "us" | "eu" => format!("aiplatform.{location}.rep.googleapis.com"),
        _ => format!("{location}-aiplatform.googleapis.com"),
    };
    row.base_url =
        format!("https://{host}/{version}/projects/{project}/locations/{location}/publishers/{publisher}");
}

pub(super) fn bedrock(row: &mut Provider) {
    row.needs_key = true;
    row.quirks.address_variable = Some("AWS_REGION");
    if let Some(region) = name(&["AWS_REGION", "AWS_DEFAULT_REGION"], &[]) {
        row.base_url = format!("https://bedrock-mantle.{region}.api.aws/v1");
    }
}
