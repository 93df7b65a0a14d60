//! A plugin in Rust. It needs two exports, each with JSON in and out: `list_tools` and `call_tool`.

use extism_pdk::{plugin_fn, FnResult, Json};
use serde::Deserialize;
use serde_json::{json, Value};

#[derive(Deserialize)]
pub struct Envelope {
    request: Request,
}

#[derive(Deserialize)]
struct Request {
    name: String,
    #[serde(default)]
    arguments: Value,
}

#[plugin_fn]
pub fn list_tools() -> FnResult<Json<Value>> {
    Ok(Json(json!({"tools": [{
        "name": "slugify",
        "description": "Turn a title into lower-case words joined by hyphens, for a URL or a file name.",
        "inputSchema": {
            "type": "object",
            "properties": {"text": {"type": "string", "description": "The title."}},
            "required": ["text"],
        },
        "annotations": {"readOnlyHint": true, "openWorldHint": false},
    }]})))
}

/// A mistake that the model can correct is a result with `isError`, not a failure of the export.
#[plugin_fn]
pub fn call_tool(Json(Envelope { request }): Json<Envelope>) -> FnResult<Json<Value>> {
    let outcome = match request.name.as_str() {
        "slugify" => slugify(&request.arguments),
        other => Err(format!("there is no tool {other:?}")),
    };
    let is_error = outcome.is_err();
    let (Ok(text) | Err(text)) = outcome;
    Ok(Json(json!({"content": [{"type": "text", "text": text}], "isError": is_error})))
}

fn slugify(arguments: &Value) -> Result<String, String> {
    let text = arguments["text"].as_str().ok_or("text must be a string")?;
    let words: Vec<String> = text
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect();
    Ok(words.join("-"))
}
