//! The shipped models, which are built into the program, and model files.

use std::borrow::Cow;

use super::{Detector, ModelError, RuntimeOptions};

const SHIPPED: [(&str, &[u8]); 3] = [
    ("organs", include_bytes!("../../models/organs.onnx")),
    ("organs-large", include_bytes!("../../models/organs-large.onnx")),
    ("diseases", include_bytes!("../../models/diseases.onnx")),
];

/// The bytes of the shipped model with this name, or else of the file at this path.
pub fn read(model: &str) -> Result<Cow<'static, [u8]>, ModelError> {
    if let Some((_, bytes)) = SHIPPED.iter().find(|(name, _)| *name == model) {
        return Ok(Cow::Borrowed(bytes));
    }
    let shipped = SHIPPED.map(|(name, _)| name).join(", ");
    crate::text::read_bytes(model.as_ref())
        .map(Cow::Owned)
        .map_err(|cause| ModelError::Unreadable(format!("{model}: {cause}; the shipped models are {shipped}")))
}

/// Loads a shipped model or a model file.
pub fn open(model: &str, options: RuntimeOptions) -> Result<Detector, ModelError> {
    Detector::load(&read(model)?, options).map_err(|error| match error {
        ModelError::Invalid(cause) => ModelError::Invalid(format!("{model}: {cause}")),
        other => other,
    })
}
