//! Running the scripts of packaging/argocd-cm.yaml as Argo CD does.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

/// What Argo CD's `util/lua/lua.go` gives a script: the base, package and table libraries, `obj` and `actionParams`.
/// There is no global `os`. A script can require it, and then gets only `time` and `date`.
const SANDBOX: &str = "
    local safe_os = {time = os.time, date = os.date}
    package.preload.os = function() return safe_os end
    package.path, package.cpath = '', ''
    getmetatable('').__index = nil
    for _, library in ipairs({'coroutine', 'debug', 'io', 'math', 'os', 'string'}) do
      _G[library], package.loaded[library] = nil, nil
    end
    arg, actionParams = nil, {}
";

pub fn customization(what: &str, kind: &str) -> String {
    let patch = yaml(&fs::read_to_string(repository().join("packaging/argocd-cm.yaml")).unwrap());
    patch["data"][format!("resource.customizations.{what}.secretsource.dev_{kind}")].as_str().unwrap().into()
}

fn literal(value: &Value) -> String {
    let text = |text: &str| format!("'{}'", text.bytes().map(|byte| format!("\\{byte}")).collect::<String>());
    match value {
        Value::Null => "nil".into(),
        Value::String(string) => text(string),
        Value::Array(items) => format!("{{{}}}", items.iter().map(literal).collect::<Vec<_>>().join(",")),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(name, value)| format!("[{}]={}", text(name), literal(value)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(","))
        }
        other => other.to_string(),
    }
}

/// Runs a script in Lua 5.1, and prints `shown` of its `result`.
pub fn lua(script: &str, object: &Value, shown: &str) -> String {
    let program = format!(
        "local script = assert(loadstring({}))
         local write = io.write
         {SANDBOX}
         obj = {}
         local result = script()
         write({shown})",
        literal(&json!(script)),
        literal(object),
    );
    let file = scratch("lua").join("program.lua");
    fs::write(&file, program).unwrap();
    run(command(tool("lua")).arg(file))
}

/// Gives the health of a SecretSource or a ClusterSecretSource and its message, such as `Healthy: Suspended`.
pub fn health(source: &Value) -> String {
    lua(&customization("health", source["kind"].as_str().unwrap()), source, "result.status, ': ', result.message")
}
