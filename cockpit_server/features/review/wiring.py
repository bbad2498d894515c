from cockpit_server.features.review.handlers import handlers
from cockpit_server.features.review.service import Review
from cockpit_server.tasks.builder import Assembly


async def wire_review(assembly: Assembly) -> Review:
    review = Review(assembly.tasks)
    assembly.mount(review, handlers)
    assembly.run(review.running())
    return review
