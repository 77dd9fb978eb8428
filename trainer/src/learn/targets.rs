//! Decides which anchors and proposals stand for which object.

use rand::RngExt;
use tomatobot::detect::BBox;
use tomatobot::detect::anchors::Anchor;

use crate::data::Sample;

const ANCHORS_PER_OBJECT: usize = 8;
/// A proposal that overlaps an object this much is that object.
const OBJECT_IOU: f32 = 0.55;
const IGNORED_IOU: f32 = 0.3;

/// What a box should be called.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// The object with this index.
    Object(usize),
    Background,
    Ignored,
}

/// How far the box coding can move an anchor's centre.
#[derive(Clone, Copy)]
pub enum Reach {
    Anywhere,
    OneCell,
}

impl Reach {
    fn allows(self, anchor: &Anchor, object: &BBox) -> bool {
        let near = |axis: usize| (anchor.bbox.centre()[axis] - object.centre()[axis]).abs() < anchor.stride as f32;
        matches!(self, Self::Anywhere) || (near(0) && near(1))
    }
}

fn without_object(bbox: &BBox, sample: &Sample) -> Role {
    if sample.ignored.iter().any(|cut| cut.iou(bbox) > IGNORED_IOU) { Role::Ignored } else { Role::Background }
}

/// Gives each object up to the same number of anchors, whatever its size: those that fit it best before
/// and after the network has moved them to `predicted`.
pub fn anchor_roles(anchors: &[Anchor], predicted: &[BBox], sample: &Sample, reach: Reach) -> Vec<Role> {
    let mut roles: Vec<_> = predicted.iter().map(|bbox| without_object(bbox, sample)).collect();
    let mut claims = vec![0.0; anchors.len()];
    for (object, truth) in sample.objects.iter().enumerate() {
        let overlap =
            |anchor: &Anchor| if reach.allows(anchor, &truth.bbox) { anchor.bbox.iou(&truth.bbox) } else { 0.0 };
        let overlaps: Vec<_> = anchors.iter().map(overlap).collect();
        let enough = 0.4 * overlaps.iter().copied().fold(0.0, f32::max);
        let near = (0..anchors.len()).filter(|&index| overlaps[index] > enough);
        let mut fits: Vec<_> = near.map(|i| (i, overlaps[i] + 1.5 * predicted[i].iou(&truth.bbox))).collect();
        fits.sort_by(|a, b| b.1.total_cmp(&a.1));
        for &(index, fit) in fits.iter().take(ANCHORS_PER_OBJECT) {
            if fit > claims[index] {
                (claims[index], roles[index]) = (fit, Role::Object(object));
            }
        }
    }
    roles
}

/// `count` boxes for the head to learn from: shaken copies of the objects, then the network's own best proposals.
pub fn training_proposals(best: &[(BBox, f32)], sample: &Sample, count: usize, rng: &mut impl RngExt) -> Vec<BBox> {
    let bounds = BBox::of_image(sample.image.dimensions());
    let twice = sample.objects.iter().chain(&sample.objects).take(count * 3 / 8);
    let mut shake = || [0.12, 0.12, 0.22, 0.22].map(|reach: f32| rng.random_range(-reach..reach));
    let shaken = twice.map(|truth| truth.bbox.moved_by(shake()).clipped_to(&bounds));
    let usable = shaken.chain(best.iter().map(|&(bbox, _)| bbox)).filter(|bbox| bbox.area() > 4.0);
    // A fixed count lets oneDNN reuse its plans.
    usable.chain(std::iter::repeat(bounds)).take(count).collect()
}

pub fn proposal_role(proposal: &BBox, sample: &Sample) -> Role {
    let overlaps = sample.objects.iter().map(|truth| truth.bbox.iou(proposal)).enumerate();
    match overlaps.max_by(|a, b| a.1.total_cmp(&b.1)) {
        Some((object, overlap)) if overlap >= OBJECT_IOU => Role::Object(object),
        _ => without_object(proposal, sample),
    }
}

#[cfg(test)]
mod tests {
    use tomatobot::detect::anchors::{self, AnchorLevel};

    use super::*;
    use crate::data::Truth;

    #[test]
    fn tiny_and_large_objects_both_get_anchors_and_cut_ones_are_ignored() {
        let objects = [[10.0, 10.0, 16.0, 16.0], [40.0, 40.0, 120.0, 120.0]];
        let sample = Sample {
            image: image::RgbImage::new(128, 128),
            objects: objects.map(|bbox| Truth { bbox: bbox.into(), classes: vec![true], opinion: Vec::new() }).to_vec(),
            ignored: vec![[100.0, 0.0, 120.0, 16.0].into()],
            boxed: vec![true],
        };
        let anchors = anchors::grid(&[AnchorLevel { stride: 8, sizes: vec![[20.0; 2]] }], (128, 128));
        let roles = anchor_roles(
            &anchors,
            &anchors.iter().map(|anchor| anchor.bbox).collect::<Vec<_>>(),
            &sample,
            Reach::Anywhere,
        );
        let count = |role| roles.iter().filter(|&&r| r == role).count();
        assert!(count(Role::Object(0)) >= 1 && count(Role::Ignored) >= 1);
        assert_eq!(count(Role::Object(1)), ANCHORS_PER_OBJECT);
        assert_eq!(proposal_role(&[42.0, 42.0, 120.0, 118.0].into(), &sample), Role::Object(1));
        assert_eq!(proposal_role(&[40.0, 40.0, 70.0, 70.0].into(), &sample), Role::Background);
    }
}
