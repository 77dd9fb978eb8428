//! The thread that decodes, detects and locates, so that goals and heartbeats never wait for a network.

use std::sync::mpsc;

use anyhow::{Context, Result};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::camera::{Capture, FrameError, Geometry, Registrar, RgbdFrame};
use crate::detect::ModelError;
use crate::perception::{Detectors, Observation, observe};
use crate::world::DepthView;

/// A frame, and what is in it.
pub struct Look {
    pub frame: RgbdFrame,
    pub observations: Vec<Observation>,
    pub geometry: Geometry,
}

/// A bad frame is only that frame's error. A model that fails will fail again, so it ends the node.
type Outcome = Result<Result<(Look, DepthView), FrameError>, ModelError>;

/// Works on one capture at a time. None is queued, so each one it gets is the newest.
pub struct Worker {
    captures: mpsc::Sender<Capture>,
    outcomes: UnboundedReceiver<Outcome>,
    busy: bool,
}

impl Worker {
    pub fn start(mut detectors: Detectors, fruit_classes: Vec<String>) -> Self {
        let ((captures, waiting), (done, outcomes)) = (mpsc::channel::<Capture>(), unbounded_channel());
        let mut registrar = Registrar::default();
        registrar.uses_gpu = detectors.are_on_gpu();
        let mut look = move |capture: Capture| -> Outcome {
            Ok(match capture.frame(&mut registrar) {
                Ok(frame) => {
                    let observations = observe(&frame, detectors.detect(frame.colour())?, &fruit_classes);
                    let view = DepthView::of(&frame, &observations);
                    Ok((Look { frame, observations, geometry: capture.geometry }, view))
                }
                Err(error) => Err(error),
            })
        };
        std::thread::spawn(move || waiting.into_iter().try_for_each(|capture| done.send(look(capture)).ok()));
        Self { captures, outcomes, busy: false }
    }

    pub fn is_busy(&self) -> bool {
        self.busy
    }

    pub fn give(&mut self, capture: Capture) {
        // If the thread has died, `next` says so.
        self.busy = self.captures.send(capture).is_ok();
    }

    pub async fn next(&mut self) -> Result<Result<(Look, DepthView), FrameError>> {
        let outcome = self.outcomes.recv().await.context("the inference thread died")?;
        self.busy = false;
        Ok(outcome?)
    }
}
