"""Folder trust. All of it is the owner's: no task may call these, whatever its mode."""

from cockpit_server.protocol.folder_trust import FolderDecision, FolderReview
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operation import AbsolutePath, Change, Environment, Query
from cockpit_server.protocol.operations.lifecycle import CreateTask


class InFolder(Model):
    directory: AbsolutePath
    environment: Environment | None = None  # says where the agents keep their own trust


class ReviewFolder(Query[FolderReview], InFolder):
    op = "trust.review"


class FolderReviews(Model):
    reviews: list[FolderReview]


class ReviewTaskFolders(Query[FolderReviews]):
    """The task's own folder first, then the others of its project."""

    op = "trust.review-task"
    task_id: str


class ListTrustQuestions(Query[FolderReviews]):
    """The folders about which the owner should be asked before this task is created."""

    op = "trust.questions"
    task: CreateTask


class TrustFolder(Change[FolderReview], InFolder):
    op = "trust.grant"
    fingerprint: str | None = None  # of the review that was shown. If the folder no longer matches, this fails


class DeclineFolder(Change[FolderReview], InFolder):
    """Go on without what is not trusted yet, and ask no more until that changes."""

    op = "trust.decline"
    fingerprint: str | None = None


class RevokeTrust(Change[FolderDecision]):
    """From then on, the trust that an agent has for the folder does not count either."""

    op = "trust.revoke"
    directory: AbsolutePath  # need not exist any more


class FolderDecisions(Model):
    folders: list[FolderDecision]


class ListTrust(Query[FolderDecisions]):
    op = "trust.list"
