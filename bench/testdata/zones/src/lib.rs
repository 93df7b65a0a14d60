//! A Rust plugin of a usual size, most of which is a table of time zones.

use chrono::DateTime;
use chrono_tz::Tz;
use extism_pdk::{plugin_fn, Error, FnResult, Json};
use serde_json::{json, Value};

/// The benchmark changes the number in the description, to make many different modules from one build.
#[plugin_fn]
pub fn list_tools() -> FnResult<Json<Value>> {
    Ok(Json(json!({"tools": [{
        "name": "convert",
        "description": "Convert a time to another zone. This is copy 0000.",
        "inputSchema": {
            "type": "object",
            "properties": {"time": {"type": "string"}, "zone": {"type": "string"}},
            "required": ["time", "zone"],
        },
    }]})))
}

#[plugin_fn]
pub fn call_tool(Json(envelope): Json<Value>) -> FnResult<Json<Value>> {
    let argument = |name: &str| envelope["request"]["arguments"][name].as_str().unwrap_or_default();
    let zone: Tz = argument("zone").parse().map_err(Error::msg)?;
    let time = DateTime::parse_from_rfc2822(argument("time")).map_err(Error::msg)?;
    let text = time.with_timezone(&zone).to_rfc3339();
    Ok(Json(json!({"content": [{"type": "text", "text": text}]})))
}
