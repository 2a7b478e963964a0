//! What `#[trace]` expands to, beside the macros and the [task](super::task).

use super::function_name::{function_name, shorten};
use super::future::TracedFuture;
use super::task::Task;
use crate::abi::kept::{self, KeptText};
use crate::abi::leader;
use crate::os::RaceCell;
use crate::recording::emit;
use std::marker::PhantomData;
use std::pin::Pin;

/// Remembers the name of one function: `function` or `Type::method`, with no traits, paths or generics.
#[doc(hidden)]
#[derive(Debug)]
pub struct ShortName(RaceCell<KeptText>);

#[doc(hidden)]
impl ShortName {
    #[expect(clippy::new_without_default, reason = "it is only made for a static")]
    pub const fn new() -> Self {
        Self(RaceCell::new())
    }

    /// `item_path` is what the compiler calls an item inside the function, which is in `module`.
    #[inline]
    pub fn get(&'static self, item_path: &'static str, module: &str) -> &'static str {
        self.0.get().unwrap_or_else(|| self.make(item_path, module)).as_str()
    }

    #[cold]
    fn make(&self, item_path: &'static str, module: &str) -> &KeptText {
        // An allocator that is itself traced must not come back here.
        let name = emit::muted(|| {
            let name = shorten(function_name(item_path, module));
            // A follower's own memory would be lost each time that it is unloaded.
            match leader::followed() {
                Some(leader) => (leader.keep_text)(name.as_str().into()),
                None => kept::keep(&name),
            }
        });
        self.0.set(name);
        name
    }
}

/// Lets a closure pass through a place of the type `&dyn Fn(..)`, from which it learns its signature.
#[doc(hidden)]
#[derive(Debug)]
pub struct ClosureSlot<T>(Option<T>);

#[doc(hidden)]
impl<T> ClosureSlot<T> {
    pub const EMPTY: Self = Self(None);

    #[inline]
    pub fn put(&mut self, closure: T) -> &T {
        self.0.insert(closure)
    }

    #[inline]
    pub fn take(self) -> T {
        self.0.expect("the attribute has just put the closure here")
    }
}

/// For a function that returns `impl Future`, or boxes an async block.
#[doc(hidden)]
#[inline]
pub fn with_task<F>(future: F, task: Task) -> TracedFuture<F> {
    TracedFuture::new(future, task)
}

/// For a function that returns a future which is already boxed, as the type `T`.
///
/// The attribute sees only the type's name. Unless it is one of the types below, the call of
/// `with_task` goes on to [`OtherType`].
#[doc(hidden)]
#[derive(Debug)]
pub struct Returned<T>(PhantomData<T>);

#[doc(hidden)]
impl<T> Returned<T> {
    pub const TYPE: Self = Self(PhantomData);
}

macro_rules! box_again {
    ($([$($marker:ident)*]),+) => {$(
        #[doc(hidden)]
        impl<'a, T> Returned<Pin<Box<dyn Future<Output = T> $(+ $marker)* + 'a>>> {
            /// The second box is spent only while something records.
            #[inline]
            pub fn with_task(
                &self,
                future: Pin<Box<dyn Future<Output = T> $(+ $marker)* + 'a>>,
                mut task: Task,
            ) -> Pin<Box<dyn Future<Output = T> $(+ $marker)* + 'a>> {
                if emit::running().is_empty() {
                    task.end();
                    return future;
                }
                let traced = emit::muted(|| Box::pin(TracedFuture::new(future, task)));
                let traced: Pin<Box<dyn Future<Output = T> $(+ $marker)* + '_>> = traced;
                #[expect(unsafe_code, reason = "a bound on `T` would refuse functions that compile")]
                // SAFETY: only the lifetime changes. The box holds `future`, which is valid for `'a`,
                // and a task, which borrows nothing. The compiler would also ask that `T` outlives
                // `'a`, but no `T` is kept there.
                unsafe {
                    std::mem::transmute::<
                        Pin<Box<dyn Future<Output = T> $(+ $marker)* + '_>>,
                        Pin<Box<dyn Future<Output = T> $(+ $marker)* + 'a>>,
                    >(traced)
                }
            }
        }
    )+};
}

box_again!([], [Send], [Send Sync]);

impl<T> std::ops::Deref for Returned<T> {
    type Target = OtherType;

    fn deref(&self) -> &OtherType {
        &OtherType
    }
}

#[doc(hidden)]
#[derive(Debug)]
pub struct OtherType;

#[doc(hidden)]
impl OtherType {
    #[inline]
    pub fn with_task<T>(&self, value: T, mut task: Task) -> T {
        task.end();
        value
    }
}
