//! Local time for CPython, since WASI's libc knows only UTC. `_wexec_zones.py` chooses the zone.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, CString, c_char, c_int, c_long};
use std::ptr::null_mut;
use tz::{LocalTimeType, TimeZone};

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
/// How far `mktime` looks for a season that has, or does not have, daylight saving time.
const SEASON_SEARCH_WEEKS: i64 = 380;

/// `struct tm`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Calendar {
    /// From the second to the day of the year.
    fields: [c_int; 8],
    /// Negative if it is not known.
    is_dst: c_int,
    offset: c_long,
    name: *const c_char,
    nanoseconds: c_int,
}

unsafe extern "C" {
    safe fn localtime_r(time: &i64, calendar: &mut Calendar) -> *mut Calendar;
    safe fn gmtime_r(time: &i64, calendar: &mut Calendar) -> *mut Calendar;
    safe fn mktime(calendar: &mut Calendar) -> i64;
    safe fn timegm(calendar: &mut Calendar) -> i64;
    fn wcsftime(into: *mut u32, room: usize, format: *const u32, calendar: &Calendar) -> usize;
    fn wcslen(text: *const u32) -> usize;
}

thread_local! {
    /// `None` leaves everything to libc.
    static ZONE: RefCell<Option<TimeZone>> = const { RefCell::new(None) };
    /// The abbreviations that a `Calendar` may point to.
    static NAMES: Cell<Vec<&'static CStr>> = const { Cell::new(Vec::new()) };
}

/// Takes a TZif file, and returns whether it is valid. If it is not, local time is UTC.
pub fn set_zone(file: &[u8]) -> bool {
    ZONE.set(TimeZone::from_tz_data(file).ok());
    has_zone()
}

pub fn has_zone() -> bool {
    ZONE.with_borrow(Option::is_some)
}

fn season_at(time: i64) -> Option<LocalTimeType> {
    ZONE.with_borrow(|zone| {
        let zone = zone.as_ref()?.as_ref();
        // A file with no rule for the future stays in its last season.
        let last = || zone.local_time_types().get(zone.transitions().last()?.local_time_type_index());
        zone.find_local_time_type(time).ok().or_else(last).copied()
    })
}

fn offset(season: &LocalTimeType) -> i64 {
    season.ut_offset().into()
}

fn lasting(name: &str) -> &'static CStr {
    let mut names = NAMES.take();
    let found = names.iter().copied().find(|known| known.to_bytes() == name.as_bytes()).unwrap_or_else(|| {
        let new = &*Box::leak(CString::new(name).unwrap_or_default().into_boxed_c_str());
        names.push(new);
        new
    });
    NAMES.set(names);
    found
}

/// Finds the season nearest to `time` that has daylight saving time, or the nearest that does not.
fn nearest_season(time: i64, is_dst: bool) -> Option<LocalTimeType> {
    let distances = (0..SEASON_SEARCH_WEEKS).flat_map(|weeks| [-weeks, weeks]).map(|weeks| weeks * 7 * DAY);
    distances.filter_map(|distance| season_at(time + distance)).find(|season| season.is_dst() == is_dst)
}

/// Returns the offset from UTC of a clock that shows `wall`. A time that is skipped or repeated gets the offset from
/// before the change, unless `is_dst` says otherwise.
fn offset_of_clock(wall: i64, is_dst: Option<bool>) -> Option<i64> {
    let around = [season_at(wall - DAY)?, season_at(wall)?, season_at(wall + DAY)?];
    let mut fitting = around.iter().filter_map(|guess| {
        let season = season_at(wall - offset(guess))?;
        (offset(&season) == offset(guess)).then_some(season)
    });
    let first = fitting.clone().next().unwrap_or(around[0]);
    let Some(is_dst) = is_dst else { return Some(offset(&first)) };
    let season = fitting.find(|season| season.is_dst() == is_dst).or_else(|| nearest_season(wall, is_dst));
    Some(season.map_or(offset(&first) + if is_dst { HOUR } else { -HOUR }, |season| offset(&season)))
}

#[unsafe(no_mangle)]
extern "C" fn override_localtime_r(time: &i64, calendar: &mut Calendar) -> *mut Calendar {
    let Some(season) = season_at(*time) else { return localtime_r(time, calendar) };
    if gmtime_r(&time.saturating_add(offset(&season)), calendar).is_null() {
        return null_mut();
    }
    calendar.is_dst = season.is_dst().into();
    calendar.offset = season.ut_offset() as c_long;
    calendar.name = lasting(season.time_zone_designation()).as_ptr();
    calendar
}

#[unsafe(no_mangle)]
extern "C" fn override_mktime(calendar: &mut Calendar) -> i64 {
    if !has_zone() {
        return mktime(calendar);
    }
    let wall = timegm(&mut { *calendar });
    let Some(offset) = offset_of_clock(wall, (calendar.is_dst >= 0).then_some(calendar.is_dst > 0)) else {
        return mktime(calendar);
    };
    let time = wall - offset;
    if override_localtime_r(&time, calendar).is_null() { -1 } else { time }
}

/// # Safety
///
/// The name in `calendar` must be null or a C string.
unsafe fn zone_name(calendar: &Calendar) -> String {
    if !calendar.name.is_null() {
        // SAFETY: as the caller promises.
        return unsafe { CStr::from_ptr(calendar.name) }.to_string_lossy().into_owned();
    }
    let wall = timegm(&mut { *calendar });
    let season = (calendar.is_dst >= 0).then(|| nearest_season(wall, calendar.is_dst > 0).or_else(|| season_at(wall)));
    season.flatten().map(|season| season.time_zone_designation().to_owned()).unwrap_or_default()
}

/// Fills in `%Z` and `%s`, which depend on the zone, and leaves the rest to libc.
///
/// # Safety
///
/// As for `wcsftime`.
#[unsafe(no_mangle)]
unsafe extern "C" fn override_wcsftime(into: *mut u32, room: usize, format: *const u32, calendar: &Calendar) -> usize {
    // SAFETY: the caller promises the room, the calendar and a format that ends with a zero, which `filled` keeps.
    unsafe {
        if !has_zone() {
            return wcsftime(into, room, format, calendar);
        }
        let mut filled = Vec::new();
        let mut rest = std::slice::from_raw_parts(format, wcslen(format) + 1).iter().copied();
        while let Some(character) = rest.next() {
            let directive = if character == u32::from('%') { rest.next() } else { None };
            let text = match directive.and_then(char::from_u32) {
                Some('Z') => zone_name(calendar).replace('%', "%%"),
                Some('s') => override_mktime(&mut { *calendar }).to_string(),
                _ => {
                    filled.extend([character].into_iter().chain(directive));
                    continue;
                }
            };
            filled.extend(text.chars().map(u32::from));
        }
        wcsftime(into, room, filled.as_ptr(), calendar)
    }
}
