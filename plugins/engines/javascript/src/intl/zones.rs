//! The offsets of time zones, from the TZif files in the pack.

use crate::pack;
use crate::text::Text;
use rquickjs::{Ctx, Function, Object, Result};
use std::rc::Rc;
use tz::{LocalTimeType, TimeZone};

/// Gives `offsetAt` and `isDaylightAt`. Times and offsets are in seconds.
pub fn open(ctx: Ctx<'_>, Text(file): Text) -> Result<Option<Object<'_>>> {
    pack::load_tables();
    let Some(zone) = pack::get(&file).and_then(|bytes| TimeZone::from_tz_data(&bytes).ok()) else { return Ok(None) };
    let zone = Rc::new(zone);
    let object = Object::new(ctx.clone())?;
    let offset_at = {
        let zone = Rc::clone(&zone);
        move |time: f64| season_at(&zone, time).map(LocalTimeType::ut_offset)
    };
    let is_daylight_at = move |time: f64| season_at(&zone, time).map(LocalTimeType::is_dst);
    object.set("offsetAt", Function::new(ctx.clone(), offset_at)?)?;
    object.set("isDaylightAt", Function::new(ctx, is_daylight_at)?)?;
    Ok(Some(object))
}

fn season_at(zone: &TimeZone, time: f64) -> Option<&LocalTimeType> {
    let zone = zone.as_ref();
    // A file with no rule for the future stays in its last season.
    let last = || zone.local_time_types().get(zone.transitions().last()?.local_time_type_index());
    zone.find_local_time_type(time.floor() as i64).ok().or_else(last)
}
