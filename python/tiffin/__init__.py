"""Tiffin, a feature store: leak-free training sets and microsecond online reads."""

from tiffin.data_source import FileSource, PushMode, PushSource, RequestSource
from tiffin.entity import Entity
from tiffin.feature_logging import FileLoggingDestination, LoggingConfig
from tiffin.feature_service import FeatureService
from tiffin.feature_view import FeatureView
from tiffin.field import Field
from tiffin.labeling import ConflictPolicy, LabelView
from tiffin.on_demand_feature_view import OnDemandFeatureView, on_demand_feature_view
from tiffin.project import Project
from tiffin.repo_config import RepoConfig
from tiffin.value_type import ValueType

__all__ = [
    "ConflictPolicy",
    "Entity",
    "FeatureService",
    "FeatureView",
    "Field",
    "FileLoggingDestination",
    "FileSource",
    "LabelView",
    "LoggingConfig",
    "OnDemandFeatureView",
    "Project",
    "PushMode",
    "PushSource",
    "RepoConfig",
    "RequestSource",
    "ValueType",
    "on_demand_feature_view",
]
