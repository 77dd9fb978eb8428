//! Refuses values that cannot be meant, by name.

use anyhow::{Result, ensure};

use super::{ArmConfig, Config, Job, Region, Treatment};
use crate::camera::{CameraConfig, Source};

/// No valve is asked to stay open for longer, in seconds.
pub const MAX_PULSE: f64 = 5.0;

/// Checks each parameter of a group: its name, its value, and the lowest and highest that it may have.
pub fn within(group: &str, values: &[(&str, f64, f64, f64)]) -> Result<()> {
    for &(name, value, low, high) in values {
        ensure!((low..=high).contains(&value), "parameter {group}{name} is {value}, outside {low} to {high}");
    }
    Ok(())
}

impl Region {
    /// Refuses a box that holds nothing.
    pub fn check(&self, name: &str) -> Result<()> {
        let [min, max]: [[f64; 3]; 2] = [self.min.into(), self.max.into()];
        ensure!(self.size().min() > 0.0, "parameter {name}.min {min:?} is not below {name}.max {max:?}");
        Ok(())
    }
}

impl Config {
    pub(super) fn check(&self) -> Result<()> {
        self.check_ranges()?;
        ensure!(!self.models.is_empty(), "parameter models is empty");
        for (name, frame) in [("world_frame", &self.world_frame), ("journal.frame", &self.journal.frame)] {
            ensure!(!frame.is_empty(), "parameter {name} is empty");
        }
        self.thresholds
            .iter()
            .try_for_each(|(class, &score)| within("thresholds.", &[(class, score.into(), 0.01, 1.0)]))?;
        self.check_cameras()?;
        for (name, classes) in [("pick.classes", &self.pick.classes), ("spray.protected", &self.spray.protected)] {
            let is_used = name == "pick.classes" || self.sprays();
            if let Some(class) = classes.iter().find(|class| is_used && !self.fruit_classes.contains(class)) {
                anyhow::bail!("parameter {name} has {class:?}, which is not in fruit_classes");
            }
        }
        ensure!(
            !self.sprays() || self.pick.classes.iter().all(|class| self.spray.protected.contains(class)),
            "parameter spray.protected must hold all of pick.classes"
        );
        ensure!(
            self.arms.is_empty() || self.only_arm() == ArmConfig::default(),
            "parameters jobs, workspace, gripper, crate and nozzle have no effect beside arms: put them under an arm"
        );
        for (name, arm) in self.all_arms() {
            check_arm(&if name.is_empty() { name } else { format!("arms.{name}.") }, &arm)?;
        }
        self.keep_out.iter().try_for_each(|(name, region)| region.check(&format!("keep_out.{name}")))?;
        self.treatments.iter().try_for_each(|(class, treatment)| self.check_treatment(class, treatment))
    }

    /// Refuses to spray by models that do not know the treated classes, or the fruit to keep clear of.
    pub fn check_models(&self, known: &[String]) -> Result<()> {
        let named = self.treatments.keys().map(|class| ("treatments", class));
        let mut named = named.chain(self.thresholds.keys().map(|class| ("thresholds", class)));
        if let Some((group, class)) = named.find(|(_, class)| !known.contains(class)) {
            anyhow::bail!("parameter {group}.{class} names a class that no model knows; they know {known:?}");
        }
        match self.spray.protected.iter().find(|class| self.sprays() && !known.contains(class)) {
            Some(class) => anyhow::bail!("no model knows {class} of spray.protected: add organs to models"),
            None => Ok(()),
        }
    }

    fn check_ranges(&self) -> Result<()> {
        let Self { pick, spray, trolley, timeouts, .. } = self;
        within(
            "",
            &[
                ("threads", self.threads as f64, 0.0, 256.0),
                ("sync_tolerance", self.sync_tolerance.as_secs_f64(), 0.0, 0.5),
                ("max_frame_age", self.max_frame_age.as_secs_f64(), 0.01, 10.0),
                ("min_views", self.min_views.into(), 1.0, 1000.0),
                ("arm_spacing", self.arm_spacing, 0.1, 10.0),
                ("pick.min_score", pick.min_score, 0.0, 1.0),
                ("pick.min_agreement", pick.min_agreement, 0.5, 1.0),
                ("pick.radius[0]", pick.radius[0], 0.0, 1.0),
                ("pick.radius[1]", pick.radius[1], pick.radius[0], 1.0),
                ("pick.max_uncertainty", pick.max_uncertainty, 0.0, 0.1),
                ("pick.approach", pick.approach, 0.03, 0.4),
                ("pick.clearance", pick.clearance, 0.0, 0.05),
                ("pick.max_tilt_degrees", pick.max_tilt_degrees, 0.0, 60.0),
                ("pick.max_attempts", pick.max_attempts.into(), 1.0, 10.0),
                ("spray.min_views", spray.min_views.into(), 2.0, 1000.0),
                ("spray.min_score", spray.min_score, 0.0, 1.0),
                ("spray.min_agreement", spray.min_agreement, 0.5, 1.0),
                ("spray.fruit_margin", spray.fruit_margin, 0.0, 0.5),
                ("spray.overshoot", spray.overshoot, 0.02, 1.0),
                ("spray.place_tolerance", spray.place_tolerance, 0.005, 0.5),
                ("spray.zone", spray.zone, 0.3, 20.0),
                ("spray.max_speed", spray.max_speed, 0.0, 2.0),
                ("spray.latency", spray.latency.as_secs_f64(), 0.0, 30.0),
                ("spray.lifetime", spray.lifetime.as_secs_f64(), spray.latency.as_secs_f64(), 60.0),
                ("spray.canopy_height", spray.canopy_height, 0.1, 10.0),
                ("trolley.max_speed", trolley.max_speed, 0.001, 2.0),
                ("trolley.settle", trolley.settle.as_secs_f64(), 0.05, 10.0),
                ("timeouts.goal", timeouts.goal.as_secs_f64(), 0.1, 3600.0),
                ("timeouts.cancel", timeouts.cancel.as_secs_f64(), 0.1, 60.0),
                ("timeouts.heartbeat", timeouts.heartbeat.as_secs_f64(), 0.1, 60.0),
            ],
        )
    }

    fn check_cameras(&self) -> Result<()> {
        ensure!(
            self.cameras.is_empty() || self.camera == CameraConfig::default(),
            "parameter camera has no effect beside cameras"
        );
        for (name, camera) in self.all_cameras() {
            let group = if name.is_empty() { "camera".into() } else { format!("cameras.{name}") };
            let is_for_a_device = camera.serial.is_some() || camera.file.is_some();
            ensure!(
                camera.source == Source::Realsense || !is_for_a_device,
                "parameter {group}.source must be realsense for a serial or a file"
            );
        }
        Ok(())
    }

    fn check_treatment(&self, class: &String, treatment: &Treatment) -> Result<()> {
        let group = format!("treatments.{class}.");
        if treatment.report_only {
            return Ok(());
        }
        ensure!(!self.fruit_classes.contains(class), "parameter treatments.{class} would spray fruit");
        ensure!(!treatment.product.trim().is_empty(), "parameter {group}product is missing; or set report_only");
        let Some(pre_harvest) = treatment.pre_harvest_days else {
            anyhow::bail!("parameter {group}pre_harvest_days is missing")
        };
        let sprayers = self.all_arms().into_iter().filter(|(_, arm)| arm.jobs.contains(&Job::Spray));
        let nozzles: Vec<_> = sprayers.map(|(_, arm)| arm.nozzle).filter(|own| own.holds(&treatment.product)).collect();
        ensure!(!nozzles.is_empty(), "parameter {group}product is {}, which no arm sprays", treatment.product);
        nozzles.iter().try_for_each(|nozzle| {
            within(
                &group,
                &[
                    ("dose_ml", treatment.dose_ml, 0.01, MAX_PULSE * nozzle.flow),
                    ("stand_off", treatment.stand_off, 0.03, nozzle.max_stand_off),
                    ("cooldown_hours", treatment.cooldown_hours, 0.0001, 8760.0),
                    ("zone_cap", treatment.zone_cap.into(), 1.0, 1e6),
                    ("cap_days", treatment.cap_days, 0.0001, 366.0),
                    ("pre_harvest_days", pre_harvest, 0.0, 366.0),
                ],
            )
        })
    }
}

fn check_arm(group: &str, arm: &ArmConfig) -> Result<()> {
    let ArmConfig { gripper, nozzle, .. } = arm;
    ensure!(!arm.jobs.is_empty(), "parameter {group}jobs is empty");
    arm.workspace.iter().try_for_each(|region| region.check(&format!("{group}workspace")))?;
    if let Some(own) = &arm.fruit_crate {
        own.region().check(&format!("{group}crate"))?;
        within(group, &[("crate.capacity", own.capacity.into(), 1.0, 1e6)])?;
    }
    within(
        group,
        &[
            ("gripper.fingers", gripper.fingers.into(), 0.0, 6.0),
            ("gripper.max_opening", gripper.max_opening, 0.01, 0.3),
            ("gripper.finger_width", gripper.finger_width, 0.001, 0.1),
            ("gripper.finger_thickness", gripper.finger_thickness, 0.001, 0.05),
            ("gripper.finger_length", gripper.finger_length, 0.01, 0.3),
            ("gripper.fingertip", gripper.fingertip, 0.0, 0.1),
            ("gripper.body_radius", gripper.body_radius, 0.005, 0.2),
            ("gripper.max_force", gripper.max_force, 0.1, 200.0),
            ("gripper.pull", gripper.pull, 0.005, 0.2),
            ("gripper.twist_degrees", gripper.twist_degrees, -170.0, 170.0),
            ("nozzle.cone_degrees", nozzle.cone_degrees, 5.0, 110.0),
            ("nozzle.flow", nozzle.flow, 0.01, 1000.0),
            ("nozzle.max_stand_off", nozzle.max_stand_off, 0.03, 1.0),
            ("nozzle.body_radius", nozzle.body_radius, 0.005, 0.2),
        ],
    )
}
