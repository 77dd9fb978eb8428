//! Starts ROS with the process's `--ros-args`. rcl refuses a list like `[0, 0.5]`, and r2r reads only the real
//! arguments, so where there is one the process starts again with all its numbers as reals.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, anyhow};
use serde_norway::Value;

/// The start of the names of rewritten parameter files.
const REWRITTEN: &str = "tomatobot-rewritten-parameters-";

/// Call it before anything that a new start would repeat.
pub fn context() -> Result<r2r::Context> {
    let given: Vec<String> = std::env::args().collect();
    let mended = given.windows(2).map(|pair| mend(&pair[0], &pair[1])).collect::<Result<Vec<_>>>()?;
    if mended != given[1..] {
        return Err(Command::new(std::env::current_exe()?).arg0(&given[0]).args(mended).exec().into());
    }
    // r2r panics at any other bad argument, with rcl's message.
    let hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(|_| {}));
    let context = std::panic::catch_unwind(r2r::Context::create);
    std::panic::set_hook(hook);
    let is_ours = |path: &&Path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(REWRITTEN));
    given.iter().map(Path::new).filter(is_ours).for_each(|path| _ = std::fs::remove_file(path));
    Ok(context
        .map_err(|panic| anyhow!("bad ROS arguments: {}", panic.downcast_ref::<String>().map_or("", |text| text)))??)
}

fn mend(option: &str, argument: &str) -> Result<String> {
    let mended = match (option, argument.split_once(":=")) {
        ("-p" | "--param", Some((name, text))) => {
            let mut value = serde_norway::from_str(text).unwrap_or_default();
            mend_lists(&mut value)
                .then(|| serde_json::to_string(&value).map(|list| format!("{name}:={list}")))
                .transpose()?
        }
        ("--params-file", _) => {
            mend_file(argument.as_ref()).with_context(|| format!("cannot use the parameter file {argument}"))?
        }
        _ => None,
    };
    Ok(mended.unwrap_or_else(|| argument.into()))
}

fn mend_file(path: &Path) -> Result<Option<String>> {
    // A pipe can be read only once.
    if !path.metadata()?.is_file() {
        return Ok(None);
    }
    let mut value = serde_norway::from_str(&crate::text::read(path)?)?;
    if !mend_lists(&mut value) {
        return Ok(None);
    }
    let (file, path) = tempfile::NamedTempFile::with_prefix(REWRITTEN)?.keep()?;
    serde_norway::to_writer(file, &value)?;
    Ok(Some(path.to_string_lossy().into()))
}

/// Says whether it changed anything.
fn mend_lists(value: &mut Value) -> bool {
    match value {
        Value::Mapping(group) => group.values_mut().filter_map(|inner| mend_lists(inner).then_some(())).count() > 0,
        Value::Sequence(items) if items.iter().any(Value::is_f64) && items.iter().any(Value::is_i64) => {
            items.iter_mut().for_each(|item| *item = item.as_f64().map_or_else(|| item.clone(), Value::from));
            true
        }
        _ => false,
    }
}
