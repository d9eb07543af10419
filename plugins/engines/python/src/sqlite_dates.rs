//! The modifiers `'localtime'` and `'utc'`. This SQLite is built without them, and would give `NULL` for a date with either.

use crate::local_time::has_zone;
use std::ffi::{CStr, c_char, c_int, c_void};

const REFUSAL: &CStr = c"wexec's SQLite has 'localtime' and 'utc' only while `TZ` is not set; convert with `datetime`";

#[link(wasm_import_module = "python")]
unsafe extern "C" {
    fn isDate(context: *mut c_void, count: usize, arguments: *const *mut c_void, date: *mut c_void) -> c_int;
    fn sqlite3_value_text(value: *mut c_void) -> *const c_char;
    fn sqlite3_result_error(context: *mut c_void, message: *const c_char, len: c_int);
}

/// # Safety
///
/// `modifier` must be a value of SQLite's.
unsafe fn changes_zone(modifier: *mut c_void) -> bool {
    // SAFETY: the text of a value is null or a C string.
    let text = unsafe { sqlite3_value_text(modifier).as_ref().map(|text| CStr::from_ptr(text).to_bytes()) };
    text.is_some_and(|text| text.eq_ignore_ascii_case(b"localtime") || text.eq_ignore_ascii_case(b"utc"))
}

/// Every function of dates reads its time and its modifiers with this, which returns 0 if it can. Where local time is
/// UTC, both modifiers change nothing, and so are left out.
///
/// # Safety
///
/// As for SQLite's own: there must be `count` values at `arguments`.
#[unsafe(export_name = "override_isDate")]
unsafe extern "C" fn read_date(
    context: *mut c_void,
    count: usize,
    arguments: *const *mut c_void,
    date: *mut c_void,
) -> c_int {
    // SAFETY: as the caller promises, and `kept` has some of the same values.
    unsafe {
        if count < 2 {
            return isDate(context, count, arguments, date);
        }
        let all = std::slice::from_raw_parts(arguments, count);
        let kept: Vec<_> = all[..1].iter().chain(all[1..].iter().filter(|&&it| !changes_zone(it))).copied().collect();
        if kept.len() < count && has_zone() {
            sqlite3_result_error(context, REFUSAL.as_ptr(), -1);
            return 1;
        }
        isDate(context, kept.len(), kept.as_ptr(), date)
    }
}
