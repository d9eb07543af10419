//! Tokens, and who may use an object.

use super::win32::{check, own, size, this_process, wide};
use std::ffi::c_void;
use std::fs::File;
use std::io;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;
use windows_sys::Win32::Foundation::{GENERIC_ALL, GENERIC_WRITE, LocalFree};
use windows_sys::Win32::Security::Authorization::*;
use windows_sys::Win32::Security::*;
use windows_sys::Win32::Storage::FileSystem::{
    DELETE, FILE_APPEND_DATA, FILE_DELETE_CHILD, FILE_WRITE_DATA, WRITE_DAC, WRITE_OWNER,
};
use windows_sys::Win32::System::SystemServices::{ACCESS_ALLOWED_ACE_TYPE, SE_GROUP_INTEGRITY};
use windows_sys::Win32::System::Threading::OpenProcessToken;

const LOW_INTEGRITY: &str = "S-1-16-4096";
const ADMINISTRATORS: &str = "S-1-5-32-544";
/// The system and its administrators can change any file anyway.
const ALL_POWERFUL: [&str; 2] = ["S-1-5-18", ADMINISTRATORS];
/// Two ways to name whoever owns an object.
const OWNER: [&str; 2] = ["S-1-3-0", "S-1-3-4"];

/// The SID of the user that this process runs as.
static USER: LazyLock<Option<String>> = LazyLock::new(|| Token::of_this_process(TOKEN_QUERY).ok()?.sid(TokenUser));

/// Memory that a call has allocated for its caller.
struct Local(*mut c_void);

impl Drop for Local {
    fn drop(&mut self) {
        // SAFETY: it is null or from `LocalAlloc`, and nothing else frees it.
        unsafe { LocalFree(self.0) };
    }
}

fn sid_of(text: &str) -> io::Result<Local> {
    let (text, mut sid) = (wide(text)?, Local(null_mut()));
    // SAFETY: the text ends in a NUL, and `sid` is valid to write.
    check(unsafe { ConvertStringSidToSidW(text.as_ptr(), &mut sid.0) }).map(|()| sid)
}

/// # Safety
///
/// `sid` must be null or point to a SID.
unsafe fn sid_text(sid: PSID) -> Option<String> {
    let mut text = Local(null_mut());
    // SAFETY: the caller promises the SID, and on success the text ends in a NUL.
    unsafe {
        (!sid.is_null() && ConvertSidToStringSidW(sid, (&raw mut text.0).cast()) != 0).then(|| {
            let units = (0..).map(|index| *text.0.cast::<u16>().add(index)).take_while(|&unit| unit != 0);
            String::from_utf16_lossy(&units.collect::<Vec<_>>())
        })
    }
}

/// A security descriptor for a new object.
pub(super) struct Descriptor(Local);

impl Descriptor {
    /// Gives all rights to this user and the system alone. `more` is further rules, in SDDL.
    pub(super) fn private(more: &str) -> io::Result<Self> {
        let user = USER.as_ref().ok_or_else(|| io::Error::other("cannot tell which user this process runs as"))?;
        let (rules, mut made) = (wide(format!("D:P(A;OICI;GA;;;{user})(A;OICI;GA;;;SY){more}"))?, Local(null_mut()));
        // SAFETY: the text ends in a NUL, and `made` is valid to write.
        check(unsafe {
            ConvertStringSecurityDescriptorToSecurityDescriptorW(
                rules.as_ptr(),
                SDDL_REVISION_1,
                &mut made.0,
                null_mut(),
            )
        })?;
        Ok(Self(made))
    }

    /// They are valid for as long as `self` is.
    pub(super) fn attributes(&self) -> SECURITY_ATTRIBUTES {
        SECURITY_ATTRIBUTES {
            nLength: size::<SECURITY_ATTRIBUTES>(),
            lpSecurityDescriptor: self.0.0,
            bInheritHandle: 0,
        }
    }
}

pub(super) struct Token(pub(super) OwnedHandle);

impl Token {
    pub(super) fn of_this_process(access: TOKEN_ACCESS_MASK) -> io::Result<Self> {
        let mut token = null_mut();
        // SAFETY: `token` is valid to write, and is then new.
        unsafe { check(OpenProcessToken(this_process(), access, &mut token)).and_then(|()| own(token)).map(Self) }
    }

    /// This process's, without its privileges and its administrators' groups.
    pub(super) fn restricted() -> io::Result<Self> {
        let (whole, mut token) = (Self::of_this_process(TOKEN_ALL_ACCESS)?, null_mut());
        let (whole, flags) = (whole.0.as_raw_handle(), DISABLE_MAX_PRIVILEGE | LUA_TOKEN);
        let administrators = sid_of(ADMINISTRATORS)?;
        let disabled = SID_AND_ATTRIBUTES { Sid: administrators.0, Attributes: 0 };
        // SAFETY: the one list has one SID, and `token` is valid to write and is then new.
        let token = unsafe {
            check(CreateRestrictedToken(whole, flags, 1, &disabled, 0, null(), 0, null(), &mut token))?;
            own(token)?
        };
        // What an elevated user makes is by default only for the administrators, so a child could not open its own objects.
        let (private, mut default, mut flags) = (Descriptor::private("")?, TOKEN_DEFAULT_DACL::default(), [0; 2]);
        // SAFETY: the descriptor is valid, and outlives the calls that read it and its list.
        unsafe {
            check(GetSecurityDescriptorDacl(private.0.0, &mut flags[0], &mut default.DefaultDacl, &mut flags[1]))?;
            let (token, len) = (token.as_raw_handle(), size::<TOKEN_DEFAULT_DACL>());
            check(SetTokenInformation(token, TokenDefaultDacl, (&raw const default).cast(), len))?;
            check(SetKernelObjectSecurity(token, DACL_SECURITY_INFORMATION, private.0.0))?;
        }
        Ok(Self(token))
    }

    /// The answer is aligned for any of the structures.
    fn ask(&self, class: TOKEN_INFORMATION_CLASS) -> Option<Vec<u64>> {
        let (mut answer, mut len) = (vec![0_u64; 512], 0);
        let (room, size) = (answer.as_mut_ptr().cast(), size_of_val(&answer[..]) as u32);
        // SAFETY: there is room for `size` bytes.
        (unsafe { GetTokenInformation(self.0.as_raw_handle(), class, room, size, &mut len) } != 0).then_some(answer)
    }

    /// `class` is one whose answer starts with a SID and its attributes.
    fn sid(&self, class: TOKEN_INFORMATION_CLASS) -> Option<String> {
        let answer = self.ask(class)?;
        // SAFETY: the answer starts with this structure, whose SID is in the answer too.
        unsafe { sid_text((*answer.as_ptr().cast::<SID_AND_ATTRIBUTES>()).Sid) }
    }

    /// Whether it is no administrator's, and has at most the one privilege that everyone needs to go through folders.
    pub(super) fn is_restricted(&self) -> bool {
        let number = |class| self.ask(class).map(|answer| answer[0] as u32);
        number(TokenPrivileges).is_some_and(|count| count <= 1) && !is_administrator()
    }

    pub(super) fn is_low(&self) -> bool {
        self.sid(TokenIntegrityLevel).is_some_and(|level| level == LOW_INTEGRITY)
    }

    /// Gives it low integrity, which cannot be undone.
    pub(super) fn lower(&self) -> io::Result<()> {
        let sid = sid_of(LOW_INTEGRITY)?;
        // SAFETY: the SID outlives the calls that read it.
        unsafe {
            let label = SID_AND_ATTRIBUTES { Sid: sid.0, Attributes: SE_GROUP_INTEGRITY.cast_unsigned() };
            let len = size::<TOKEN_MANDATORY_LABEL>() + GetLengthSid(sid.0);
            check(SetTokenInformation(self.0.as_raw_handle(), TokenIntegrityLevel, (&raw const label).cast(), len))
        }
    }

    /// Runs `attempt` with the rights that this token would have at low integrity.
    pub(super) fn try_as_low<T>(&self, attempt: impl FnOnce() -> T) -> io::Result<T> {
        let (token, mut copy) = (self.0.as_raw_handle(), null_mut());
        let access = TOKEN_QUERY | TOKEN_IMPERSONATE | TOKEN_ADJUST_DEFAULT;
        // SAFETY: `copy` is valid to write, and is then new.
        let copy = unsafe {
            check(DuplicateTokenEx(token, access, null(), SecurityImpersonation, TokenImpersonation, &mut copy))?;
            Self(own(copy)?)
        };
        copy.lower()?;
        // SAFETY: these two touch no memory.
        unsafe {
            check(ImpersonateLoggedOnUser(copy.0.as_raw_handle()))?;
            let result = attempt();
            check(RevertToSelf()).map(|()| result)
        }
    }
}

/// If that cannot be told, it is taken to be so.
fn is_administrator() -> bool {
    let (Ok(sid), mut is_member) = (sid_of(ADMINISTRATORS), 1) else { return true };
    // SAFETY: it is a SID, and `is_member` is valid to write.
    unsafe { CheckTokenMembership(null_mut(), sid.0, &mut is_member) == 0 || is_member != 0 }
}

/// Who owns a file and who may change it, as SIDs.
pub(super) struct Rights {
    owner: String,
    /// `None` stands for everyone.
    writers: Option<Vec<String>>,
}

impl Rights {
    pub(super) fn of(file: &File) -> Option<Self> {
        let (mut owner, mut list, mut whole) = (null_mut(), null_mut(), Local(null_mut()));
        let (file, parts) = (file.as_raw_handle(), OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION);
        // SAFETY: all are valid to write. The owner and the list then point into `whole`, which outlives their use.
        unsafe {
            let code = GetSecurityInfo(
                file,
                SE_FILE_OBJECT,
                parts,
                &mut owner,
                null_mut(),
                &mut list,
                null_mut(),
                &mut whole.0,
            );
            (code == 0).then(|| Some(Self { owner: sid_text(owner)?, writers: writers(list) }))?
        }
    }

    /// What an elevated user makes belongs to the administrators.
    pub(super) fn is_ours(&self) -> bool {
        is_trusted(&self.owner)
    }

    pub(super) fn is_private(&self) -> bool {
        let is_no_other = |sid: &String| is_trusted(sid) || OWNER.contains(&&**sid);
        self.is_ours() && self.writers.as_ref().is_some_and(|writers| writers.iter().all(is_no_other))
    }
}

fn is_trusted(sid: &str) -> bool {
    USER.as_deref() == Some(sid) || ALL_POWERFUL.contains(&sid)
}

/// # Safety
///
/// `list` must be null or point to an access control list.
unsafe fn writers(list: *mut ACL) -> Option<Vec<String>> {
    const WRITING: u32 = GENERIC_ALL
        | GENERIC_WRITE
        | FILE_WRITE_DATA
        | FILE_APPEND_DATA
        | FILE_DELETE_CHILD
        | DELETE
        | WRITE_DAC
        | WRITE_OWNER;
    let mut writers = Vec::new();
    // SAFETY: the caller promises the list. Each entry starts with a header, which tells whether it has this structure.
    unsafe {
        for index in 0..list.as_ref()?.AceCount {
            let mut entry = null_mut();
            check(GetAce(list, index.into(), &mut entry)).ok()?;
            let entry = entry.cast::<ACCESS_ALLOWED_ACE>();
            if u32::from((*entry).Header.AceType) == ACCESS_ALLOWED_ACE_TYPE && (*entry).Mask & WRITING != 0 {
                writers.push(sid_text((&raw mut (*entry).SidStart).cast())?);
            }
        }
    }
    Some(writers)
}
