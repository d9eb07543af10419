//! What `wexec-front` needs of the core's insides. No other crate uses this, and any release may change it.

mod handles;
mod inlet;
mod loading;
mod outcomes;
mod sessions;

pub use crate::admission::{Admission, Bounds};
pub use crate::load::{Engines, ExpectedUse, Image, leave_room_to_parse};
pub use crate::spec::{Captured, LIMITS, LimitInfo, STATUSES, Unit, input_too_large, weight};
pub use crate::submit::Feed;
pub use handles::{
    WeakPool, WeakSupervisor, argument_shape, as_instance, block_on, cancel_all, cancel_rest, cancel_team,
    count_failure, into_plugin, prepare_functions, set_index, stdin_file, wait_for_next,
};
pub use inlet::{Inlet, Place, Postponed};
pub use loading::{
    expect_files, expect_use, for_one_job, has_lost_its_process, is_lasting, language, load_outcome, plugin_size,
    read_module, runs_in, script_name, set_language, share_init_places, start_engine,
};
pub use outcomes::{assemble, captured_mut, fail, has_captured, payload_bytes};
pub use sessions::{SavedKind, add_host_fn, allow_state, host_exception, saved_kind};
