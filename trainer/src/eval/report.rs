//! The evaluation as a page: curves, confusions and the worst photos.

use std::path::Path;

use anyhow::Result;
use serde_json::json;
use tomatobot::report::{draw, render_page};

use super::curve::ANY_SIZE;
use super::{Case, FOUND_IOU, Summary, Trial};
use crate::files::replace;
use crate::pictures::Picture;

const WORST_PHOTOS: usize = 12;

pub fn write_report(trial: &Trial, summary: &Summary, model: &str, path: &Path) -> Result<()> {
    let curve = |class: &&str| json!({"class": class, "precision": trial.curve(class, FOUND_IOU, ANY_SIZE).envelope().to_vec()});
    let truths = trial.judged_classes();
    let curves: Vec<_> = truths.iter().map(curve).collect();

    let verdicts: Vec<_> = trial.cases.iter().map(|case| trial.verdicts(case)).collect();
    let names: Vec<_> = trial.classes.iter().map(|class| Some(&*class.name)).chain([None]).collect();
    let row = |truth: Option<&str>| {
        let count = |&called: &Option<&str>| {
            verdicts.iter().flatten().filter(|v| (v.truth, v.called) == (truth, called)).count()
        };
        json!({"truth": truth, "counts": names.iter().map(count).collect::<Vec<_>>()})
    };
    let confusion: Vec<_> = truths.iter().copied().map(Some).chain([None]).map(row).collect();

    let errors =
        verdicts.iter().map(|verdicts| verdicts.iter().filter(|verdict| verdict.truth != verdict.called).count());
    let mut ranked: Vec<_> = errors.zip(&trial.cases).filter(|&(errors, _)| errors > 0).collect();
    ranked.sort_by_key(|&(errors, _)| std::cmp::Reverse(errors));
    let show = |&(errors, case): &(usize, &Case)| {
        let mut picture = Picture::of(case.photo, 800)?;
        case.photo.labels.iter().for_each(|label| picture.outline(&label.bbox, &label.class, [255; 3]));
        for (found, name) in trial.called(case) {
            picture.outline(&found.bbox, &name.to_string(), draw::class_colour(&name.class));
        }
        Ok(json!({"name": case.photo.path.to_string_lossy(), "errors": errors, "url": draw::data_url(&picture.image)?}))
    };
    let worst = ranked.iter().take(WORST_PHOTOS).map(show).collect::<Result<Vec<_>>>()?;

    let values = json!({"model": model, "summary": summary, "curves": curves, "names": names, "confusion": confusion, "worst": worst});
    let page = render_page(include_str!("report.html"), values)?;
    replace(path, |path| Ok(std::fs::write(path, page)?))
}
