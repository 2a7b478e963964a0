//! A producer's templates, by call site.

use crate::encoding::sequence::Template;
use crate::recording::site::Site;

const SLOTS: usize = 256;

/// Each slot has the address of the site that used it last.
pub struct Templates([(usize, Template); SLOTS]);

impl Default for Templates {
    fn default() -> Self {
        Self([Default::default(); SLOTS])
    }
}

impl Templates {
    #[inline(always)]
    pub fn get(&self, site: &Site) -> Option<&Template> {
        let (address, index) = slot(site);
        let (owner, template) = &self.0[index];
        (*owner == address).then_some(template)
    }

    pub fn set(&mut self, site: &Site, template: Template) {
        let (address, index) = slot(site);
        self.0[index] = (address, template);
    }

    pub fn clear(&mut self) {
        self.0.iter_mut().for_each(|(owner, _)| *owner = 0);
    }
}

#[inline(always)]
fn slot(site: &Site) -> (usize, usize) {
    let address = std::ptr::from_ref(site).addr();
    (address, address / size_of::<Site>() % SLOTS)
}
