//! Turns calls into frames, and the daemon's bytes into messages.

use crate::encoding::schema::ipc_frame::{BindService, BindServiceReply, InvokeMethod, Msg};
use crate::encoding::schema::{GetAsyncCommandResponse, InitializeConnectionResponse, IpcFrame};
use prost::Message as _;
use std::io;

pub use crate::encoding::schema::get_async_command_response::Cmd as Command;

/// The daemon hangs up on a longer frame, and so do we.
pub const MAX_FRAME_BYTES: usize = 128 << 10;
const LEN_BYTES: usize = size_of::<u32>();

/// The calls that ask for a reply. Each is made only once, so its number here serves as the request's id.
#[derive(Clone, Copy)]
pub enum Awaited {
    Methods = 1,
    Commands,
    Registration,
    Initialization,
}

pub enum Message {
    Methods(Methods),
    /// The daemon cannot share memory with us, as behind `traced_relay`.
    NoSharedMemory,
    Registered,
    Command(Command),
}

/// The numbers that this daemon gives to the calls.
pub struct Methods(BindServiceReply);

impl Methods {
    /// The frame that asks for them.
    pub fn request() -> Vec<u8> {
        let bind = BindService { service_name: Some("ProducerPort".to_owned()) };
        frame(Some(Awaited::Methods), Msg::MsgBindService(bind))
    }

    /// `None` if this daemon lacks the method.
    pub fn call(
        &self,
        name: &str,
        arguments: &impl prost::Message,
        awaited: Option<Awaited>,
    ) -> Option<Vec<u8>> {
        let call = InvokeMethod {
            service_id: self.0.service_id,
            method_id: self.0.methods.iter().find(|method| method.name() == name)?.id,
            args_proto: Some(arguments.encode_to_vec().into()),
            drop_reply: Some(awaited.is_none()),
        };
        Some(frame(awaited, Msg::MsgInvokeMethod(call)))
    }
}

fn frame(awaited: Option<Awaited>, message: Msg) -> Vec<u8> {
    let frame =
        IpcFrame { request_id: Some(awaited.map_or(0, |it| it as u64)), msg: Some(message) };
    [&(frame.encoded_len() as u32).to_le_bytes()[..], &frame.encode_to_vec()].concat()
}

/// Has the bytes that have come and are not parsed yet.
#[derive(Default)]
pub struct Parser(Vec<u8>);

impl Parser {
    /// Returns the messages that these bytes complete. Those that we do not know are left out.
    pub fn push(&mut self, bytes: &[u8]) -> io::Result<Vec<Message>> {
        self.0.extend(bytes);
        let (mut messages, mut rest) = (Vec::new(), &self.0[..]);
        while let Some((len, after)) = rest.split_first_chunk::<LEN_BYTES>() {
            let len = u32::from_le_bytes(*len) as usize;
            if len > MAX_FRAME_BYTES {
                return Err(io::Error::other("it sent a frame that is too long"));
            }
            let Some((frame, after)) = after.split_at_checked(len) else { break };
            messages.extend(parse(frame)?);
            rest = after;
        }
        self.0.drain(..self.0.len() - rest.len());
        Ok(messages)
    }
}

fn parse(frame: &[u8]) -> io::Result<Option<Message>> {
    let frame = IpcFrame::decode(frame)?;
    let answers = |awaited: Awaited| frame.request_id == Some(awaited as u64);
    Ok(match frame.msg {
        Some(Msg::MsgBindServiceReply(reply)) if reply.success() => {
            Some(Message::Methods(Methods(reply)))
        }
        Some(Msg::MsgBindServiceReply(_)) => {
            return Err(io::Error::other("its socket is not the one for producers"));
        }
        Some(Msg::MsgInvokeMethodReply(reply)) if answers(Awaited::Commands) => {
            GetAsyncCommandResponse::decode(reply.reply_proto())?.cmd.map(Message::Command)
        }
        Some(Msg::MsgInvokeMethodReply(reply)) if answers(Awaited::Registration) => {
            reply.success().then_some(Message::Registered)
        }
        Some(Msg::MsgInvokeMethodReply(reply)) if answers(Awaited::Initialization) => {
            let response = InitializeConnectionResponse::decode(reply.reply_proto())?;
            response.use_shmem_emulation().then_some(Message::NoSharedMemory)
        }
        _ => None,
    })
}

/// For fuzzing: how the bytes are split must make no difference.
#[cfg(any(test, fuzzing))]
pub fn parse_all(bytes: &[u8]) -> Option<usize> {
    let whole = Parser::default().push(bytes).ok().map(|messages| messages.len());
    let mut parser = Parser::default();
    let split = bytes.chunks(3).map(|piece| Some(parser.push(piece).ok()?.len())).sum();
    assert_eq!(whole, split);
    whole
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::encoding::schema::get_async_command_response::Flush;
    use crate::encoding::schema::ipc_frame::InvokeMethodReply;

    #[test]
    fn damaged_messages_are_errors_or_are_left_out() {
        let flush = Flush { data_source_ids: vec![1, 2], request_id: Some(3) };
        let command = GetAsyncCommandResponse { cmd: Some(Command::Flush(flush)) };
        let reply = InvokeMethodReply {
            success: Some(true),
            reply_proto: Some(command.encode_to_vec().into()),
        };
        let good = frame(Some(Awaited::Commands), Msg::MsgInvokeMethodReply(reply)).repeat(3);
        assert_eq!(parse_all(&good), Some(3));

        let mut random = fastrand::Rng::with_seed(1);
        let mut damaged = || {
            let mut bytes = good.clone();
            (0..2).for_each(|_| bytes[random.usize(..good.len())] = random.u8(..));
            parse_all(&bytes)
        };
        assert!((0..20_000).filter(|_| damaged().is_none()).count() > 5_000);
    }
}
