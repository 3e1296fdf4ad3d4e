"""Random trees and random faults on a real control plane, judged from the API alone."""
