"""Tools for files."""

import mimetypes

from wakeful_sdk import Media, Plugin, ToolContext, ToolError

from .access import Access, Number, chat_of, listing, outside
from .transfers import TRANSFER_TIMEOUT_S, download, upload

_READ = 500


def offer(plugin: Plugin, access: Access) -> None:
    @plugin.tool(title="List a QQ group's files", guests=True, read_only=True, effect="reads")
    async def qq_group_files(
        context: ToolContext, group: Number | None = None, folder_id: str | None = None, search: str = ""
    ) -> str:
        """List the shared files and folders of a QQ group: by default, this one."""
        actions, group = access.in_group(context, group)
        action = "get_group_files_by_folder" if folder_id else "get_group_root_files"
        found = await actions.call(action, group_id=group, folder_id=folder_id or None, file_count=_READ)
        names = ("folder_id", "folder_name", "file_id", "file_name", "file_size", "uploader_name")
        return outside(listing([*found["folders"], *found["files"]], search, *names))

    @plugin.tool(
        title="Send a file on QQ", effect="sends", destinations=["user", "group"], timeout_s=TRANSFER_TIMEOUT_S + 10
    )
    async def qq_upload(
        context: ToolContext,
        file: Media,
        user: Number | None = None,
        group: Number | None = None,
        name: str | None = None,
        folder_id: str | None = None,
    ) -> str:
        """Upload a file to a QQ group's shared files, or send it to a QQ friend."""
        name = name or file.name or f"file{mimetypes.guess_extension(file.mime) or ''}"
        named = Media(file.data, file.mime, name)
        await upload(access.as_owner(context), chat_of(user, group), named, folder_id if group else None)
        return f"Uploaded {name}."

    @plugin.tool(title="Download a QQ file", effect="reads", untrusted=True, timeout_s=TRANSFER_TIMEOUT_S + 10)
    async def qq_download(context: ToolContext, file_id: str, name: str | None = None) -> Media:
        """Download a QQ file or picture, by a file_id from qq_group_files or qq_history. Pass on its name too."""
        data, own_name = await download(access.as_owner(context), file_id)
        name = name or own_name or "file"
        return Media(data, mimetypes.guess_type(name)[0] or "application/octet-stream", name)

    @plugin.tool(title="Delete a QQ group's file", effect="destroys")
    async def qq_delete_group_file(context: ToolContext, group: Number, file_id: str) -> str:
        """Delete a shared file of a QQ group, by a file_id from qq_group_files."""
        outcome = await access.as_owner(context).call("delete_group_file", group_id=group, file_id=file_id) or {}
        # NapCat says "ok", and passes on QQ's verdict.
        if outcome.get("result") or (outcome.get("transGroupFileResult") or {}).get("failFileIdList"):
            raise ToolError("QQ did not delete it; someone else's file takes an admin's rights")
        return "Deleted."
